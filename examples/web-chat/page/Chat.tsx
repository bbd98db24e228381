/** One chat. All that the page must do for the server is in the call of `useChat` and the lines after it. */
import { useChat } from '@ai-sdk/react'
import { lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } from 'ai'
import { useEffect } from 'react'
import { Composer } from './Composer.tsx'
import { Answer, Question } from './Message.tsx'
import type { ChatMessage, History } from './types.ts'

const SUGGESTIONS = [
  'Where is order 1042?',
  'Refund order 1042, please',
  'How do I return a plant?',
  'Can you call me tomorrow?',
  'Count, while I reload or stop',
  'Show me a retry',
]

export function Chat({ history, onChange }: { history: History; onChange(): void }) {
  const chat = useChat<ChatMessage>({
    ...history, // id, messages and resume
    sendAutomaticallyWhen: (now) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(now) || lastAssistantMessageIsCompleteWithToolCalls(now),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== 'timeZone') return
      const { timeZone } = Intl.DateTimeFormat().resolvedOptions()
      void chat.addToolOutput({ tool: toolName, toolCallId, output: { timeZone } })
    },
  })
  const { messages, status, error, resumeStream } = chat

  // `chat.stop()` would only detach. This stops the run in every tab, even if the message is still on its way.
  const stop = () => fetch(`/api/chat/${history.id}/stop?message=${messages.at(-1)?.id}`, { method: 'POST' })

  // A failed fetch is a TypeError. The run has gone on without us.
  const isOffline = error instanceof TypeError
  useEffect(() => {
    if (!isOffline) return
    const timer = setTimeout(() => resumeStream(), 1000)
    return () => clearTimeout(timer)
  }, [error, isOffline, resumeStream])

  useEffect(onChange, [onChange, status])

  const isBusy = status === 'submitted' || status === 'streaming'
  const last = messages.at(-1)
  const isRunning = last?.role === 'user' || last?.metadata?.status === 'running'
  const isUnanswered = !isBusy && !isOffline && (last?.role === 'user' || last?.metadata?.status === 'failed')

  return (
    <main>
      <div className="scroller">
        <div className="messages" role="log" aria-busy={isBusy}>
          {messages.length === 0 && (
            <div className="welcome">
              <h2>How can we help?</h2>
              {SUGGESTIONS.map((text) => (
                <button key={text} onClick={() => chat.sendMessage({ text })}>
                  {text}
                </button>
              ))}
            </div>
          )}
          {messages.map((message) =>
            message.role === 'user' ? (
              <Question key={message.id} message={message} onEdit={isBusy ? undefined : chat.sendMessage} />
            ) : (
              <Answer
                key={message.id}
                message={message}
                onDecide={message === last ? chat.addToolApprovalResponse : undefined}
                onRegenerate={isBusy ? undefined : chat.regenerate}
              />
            ),
          )}
          {isOffline && <p role="status">The connection was lost. Reconnecting…</p>}
          {error && !isOffline && error.message !== last?.metadata?.notice && <p role="alert">{error.message}</p>}
          {isUnanswered && <button onClick={() => chat.sendMessage()}>Try again</button>}
        </div>
      </div>
      <Composer onSend={chat.sendMessage} isBusy={isBusy} onStop={isRunning ? stop : undefined} />
    </main>
  )
}

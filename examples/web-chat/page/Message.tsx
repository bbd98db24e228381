import { useState } from 'react'
import type { FileUIPart } from 'ai'
import { Part, type Decide } from './Part.tsx'
import type { ChatMessage } from './types.ts'

interface QuestionProps {
  message: ChatMessage
  onEdit?(edited: { messageId: string; text: string; files: FileUIPart[] }): unknown
}

export function Question({ message: { id, parts }, onEdit }: QuestionProps) {
  const [draft, setDraft] = useState<string>()
  const files = parts.filter((part) => part.type === 'file')
  const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('')

  function save() {
    onEdit?.({ messageId: id, text: draft!, files })
    setDraft(undefined)
  }

  if (draft !== undefined) {
    return (
      <article className="question editing">
        <textarea
          aria-label="Edited message"
          autoFocus
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
        />
        <footer>
          <button onClick={() => setDraft(undefined)}>Cancel</button>
          <button className="primary" disabled={!onEdit || draft.trim() === ''} onClick={save}>
            Save
          </button>
        </footer>
      </article>
    )
  }
  return (
    <article className="question">
      {files.map((part, at) => (
        <Part key={at} part={part} />
      ))}
      {text && <p>{text}</p>}
      <footer>
        <button className="quiet" disabled={!onEdit} onClick={() => setDraft(text)}>
          Edit
        </button>
      </footer>
    </article>
  )
}

interface AnswerProps {
  message: ChatMessage
  onDecide?: Decide
  onRegenerate?(which: { messageId: string }): unknown
}

export function Answer({ message: { id, parts, metadata }, onDecide, onRegenerate }: AnswerProps) {
  const { status, notice, usage } = metadata ?? {}
  const tokens = usage ? usage.inputTokens + usage.outputTokens : 0
  return (
    <article className="answer" data-status={status}>
      {parts.map((part, at) => (
        <Part key={at} part={part} onDecide={onDecide} />
      ))}
      {notice && <p role="alert">{notice}</p>}
      {status !== 'running' && (
        <footer>
          <button className="quiet" disabled={!onRegenerate} onClick={() => onRegenerate?.({ messageId: id })}>
            Regenerate
          </button>
          {tokens > 0 && <span>{tokens.toLocaleString()} tokens</span>}
          {status === 'stopped' && <span>Stopped</span>}
        </footer>
      )}
    </article>
  )
}

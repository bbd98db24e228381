/** Lines from a person or a pipe, and questions to a person. */
import { raceSignal } from 'it-harness'
import { createInterface } from 'node:readline'
import { openLineEditor, PROMPT, type LineEvents, type LineInput } from './line-editor.ts'
import { holdOutput } from './terminal.ts'

export interface Keyboard {
  /** Invites the next line. */
  prompt(): void
  /** One question at a time. What was typed before it is never its answer. It rejects when the input has closed. */
  ask: Ask
  close(): void
}

export type Ask = (question: string, signal: AbortSignal) => Promise<string>

export function openKeyboard(events: LineEvents): Keyboard {
  const closed = new AbortController()
  let onAnswer: ((line: string) => void) | undefined
  const canDraw = process.stdin.isTTY && process.stderr.isTTY && process.env.TERM !== 'dumb'
  const input = (canDraw ? openLineEditor : openPlainLines)({
    onLine: (line) => (onAnswer ?? events.onLine)(line),
    onInterrupt: events.onInterrupt,
    onClose() {
      closed.abort(new Error('Nobody can answer: the input has closed.'))
      events.onClose()
    },
  })

  const ask: Ask = async (question, signal) => {
    closed.signal.throwIfAborted()
    const putBack = input.setAside()
    input.prompt(question)
    const release = holdOutput()
    try {
      const answered = new Promise<string>((resolve) => {
        onAnswer = (line) => {
          onAnswer = undefined
          resolve(line)
        }
      })
      return await raceSignal(answered, AbortSignal.any([signal, closed.signal]))
    } finally {
      onAnswer = undefined
      putBack()
      release()
    }
  }

  return { prompt: () => input.prompt(PROMPT), ask, close: input.close }
}

/** For a pipe, or a terminal that cannot be drawn on. */
function openPlainLines({ onLine, onClose }: LineEvents): LineInput {
  const lines = createInterface({ input: process.stdin, terminal: false }).on('line', onLine).on('close', onClose)
  return {
    prompt(text) {
      if (process.stdin.isTTY) process.stderr.write(text)
    },
    setAside: () => () => {},
    close: () => lines.close(),
  }
}

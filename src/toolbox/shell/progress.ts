import { event } from '../../frames/factories.ts'
import type { Frame } from '../../frames/types.ts'
import type { ToolContext } from '../../parts/tool.ts'
import { noop, raceSignal } from '../../streams/signals.ts'
import type { StreamName } from './command.ts'

/** The data of the shell's `progress` EVENT: a piece of what a running command wrote. */
export interface ShellOutput {
  /** The id of the tool call. */
  id: string
  stream: 'stdout' | 'stderr'
  text: string
  /** The limit on progress is reached, and this is the last piece. The result still has the tail. */
  isTruncated?: boolean
}

/** Whether a frame is an EVENT with a piece of a shell command's output, in `content.data.text`. */
export function isShellOutput(frame: Frame): frame is Frame<'EVENT'> & { content: { data: ShellOutput } } {
  if (frame.type !== 'EVENT' || frame.content.name !== 'progress') return false
  const { stream, text } = (frame.content.data ?? {}) as Partial<ShellOutput>
  return (stream === 'stdout' || stream === 'stderr') && typeof text === 'string'
}

export interface Progress {
  /** Resolves when the reader has room for more. */
  send(stream: StreamName, text: string): Promise<void> | undefined
  /** Resolves when all is sent, or the call is cancelled. */
  flush(): Promise<void>
}

export function createProgress({ id, emit, signal }: ToolContext, maxBytes: number): Progress {
  let bytes = 0
  let sent = Promise.resolve()
  return {
    send(stream, text) {
      if (bytes > maxBytes) return undefined
      bytes += Buffer.byteLength(text)
      const data: ShellOutput = { id, stream, text, ...(bytes > maxBytes && { isTruncated: true }) }
      return (sent = sent.then(() => emit(event('progress', data))).catch(noop))
    },
    flush: () => raceSignal(sent, signal).catch(noop),
  }
}

import { event } from '../../frames/factories.ts'
import type { Frame } from '../../frames/types.ts'
import type { ToolContext } from '../../parts/tool.ts'
import { noop, raceSignal } from '../../streams/signals.ts'
import type { StreamName } from './command.ts'

/** The data of a `shell_output` EVENT: a piece of what a running command wrote. */
export interface ShellOutput {
  /** The id of the tool call. */
  id: string
  stream: 'stdout' | 'stderr'
  text: string
  /** The limit on progress is reached, and this is the last piece. The result still has the tail. */
  isTruncated?: boolean
}

export function isShellOutput(frame: Frame): frame is Frame<'EVENT'> & { content: { data: ShellOutput } } {
  return frame.type === 'EVENT' && frame.content.name === 'shell_output'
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
      return (sent = sent.then(() => emit(event('shell_output', data))).catch(noop))
    },
    flush: () => raceSignal(sent, signal).catch(noop),
  }
}

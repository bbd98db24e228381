import { awaitingApproval, isEvent, type Frame, type Frames, type Result } from 'it-harness'
import { createCommandOutput } from './command-output.ts'
import { note, oneLine, write } from './terminal.ts'
import { EXIT } from './usage.ts'

const PREVIEW = 160

/** Prints the answer on stdout, and what else happens through `aside`. It stops the run when stdout closes. */
export async function printText(frames: Frames, aside: (line: string) => unknown = note): Promise<void> {
  let isMidLine = false
  let isProvisional = false
  let hasCompacted = false
  const commandOutput = createCommandOutput()
  for await (const frame of frames) {
    if (frame.type === 'TEXT' && frame.content.text !== '') {
      if (!(await write(frame.content.text))) return
      isMidLine = !frame.content.text.endsWith('\n')
      isProvisional = true
      continue
    }
    const lines = [...commandOutput(frame), describe(frame, isProvisional, hasCompacted) ?? []].flat()
    hasCompacted ||= isEvent(frame, 'compaction')
    if (frame.type === 'STEP' || frame.type === 'RESET') isProvisional = false
    if (isMidLine && (lines.length > 0 || frame.type === 'STEP')) isMidLine = !(await write('\n'))
    for (const line of lines) await aside(line)
  }
  if (isMidLine) await write('\n')
}

export async function printJson(frames: Frames): Promise<void> {
  for await (const frame of frames) if (!(await write(`${JSON.stringify(frame)}\n`))) return
}

function describe(frame: Frame, isRetracting: boolean, hasCompacted: boolean): string | undefined {
  if (frame.type === 'RESET') {
    const { error, reason = 'no reason given' } = frame.content
    if (reason === 'thinking') return '[The text above was reasoning.]'
    return `[${isRetracting ? 'The text above is withdrawn. ' : ''}Trying again: ${error?.message ?? reason}]`
  }
  if (isEvent(frame, 'compaction')) {
    const { tokensBefore, tokensAfter } = frame.content.data
    return `[Compacted from about ${Math.round(tokensBefore)} tokens to ${Math.round(tokensAfter)}]`
  }
  if (frame.type === 'END' && frame.content?.reason === 'compacted' && !hasCompacted)
    return '[There is nothing to compact]'
  if (isEvent(frame, 'compaction.failed')) return `[No summary could be made: ${frame.content.data.message}]`
  if (isEvent(frame, 'repair')) return `[${frame.content.data.message}]`
  if (isEvent(frame, 'reply.hosted_call')) {
    return `-> ${oneLine(frame.content.data.name)} ${preview(frame.content.data.input ?? {})} (run by the provider)`
  }
  if (frame.type !== 'TOOL' || frame.content.phase === 'input') return undefined
  const { content } = frame
  if (content.phase === 'call') return `-> ${oneLine(content.name)} ${preview(content.input)}`
  return `<- ${content.isError ? 'error: ' : ''}${preview(content.output)}`
}

export function preview(value: unknown): string {
  return oneLine(typeof value === 'string' ? value : JSON.stringify(value), PREVIEW)
}

/** Says why a run did not end well, and gives its exit code. */
export function report({ reason, error, detail, pending }: Result): number {
  if (error) {
    note(`it-harness: ${error.source}: ${error.message}`)
    return EXIT.failed
  }
  if (reason === 'end' || reason === 'compacted') return EXIT.ok
  if (reason === 'aborted') {
    note('[Cancelled]')
    return EXIT.cancelled
  }
  const waiting = awaitingApproval(pending).map(({ name }) => name)
  if (waiting.length > 0)
    note(`it-harness: ${waiting.join(', ')} needs approval. Run on a terminal, or with --session and then --approve`)
  else note(`it-harness: the run stopped early (${reason}${detail ? `: ${detail}` : ''})`)
  return EXIT.unfinished
}

/** The first lines that a shell command writes, to show while it runs. */
import { isToolResult, type Frame } from 'it-harness'
import { isShellOutput } from 'it-harness/tools'
import { stripVTControlCharacters } from 'node:util'
import { oneLine } from './terminal.ts'

const MAX_LINES = 20
const MAX_WIDTH = 200

/** Gives the function that turns each frame into the lines that it completes. */
export function createCommandOutput(): (frame: Frame) => string[] {
  const byCall = new Map<string, { shown: number; stdout: string; stderr: string }>()
  return (frame) => {
    if (isToolResult(frame)) byCall.delete(frame.content.id)
    if (!isShellOutput(frame)) return []
    const { id, stream, text } = frame.content.data
    const call = byCall.get(id) ?? { shown: 0, stdout: '', stderr: '' }
    byCall.set(id, call)
    if (call.shown > MAX_LINES) return []
    const lines = (call[stream] + text).split('\n')
    call[stream] = lines.pop()!.slice(0, 2 * MAX_WIDTH)
    return lines.slice(0, MAX_LINES + 1 - call.shown).map((line) => {
      const words = ++call.shown > MAX_LINES ? '...' : stripVTControlCharacters(line).trimEnd()
      return `   | ${oneLine(words, MAX_WIDTH)}`
    })
  }
}

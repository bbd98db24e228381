/** What a person sees of a call before approving it: all of it, as a diff or a command where the tool can say. */
import type { FileChange, Tool, ToolCall } from 'it-harness'
import { noteLines, note, oneLine, type Colour } from './terminal.ts'

/** Past so many changed lines a diff would take long to find, and all of both texts is shown. */
const MAX_EDIT_LENGTH = 2000
const COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red', '@': 'cyan' }

export async function showCall({ name, input }: ToolCall, tool: Tool | undefined): Promise<void> {
  const checked = await tool?.validate(input)
  const value = checked && !checked.problems ? checked.value : undefined
  const changes = value === undefined ? undefined : await tool?.preview?.(value).catch(() => undefined)
  if (changes?.length) {
    const lines = (await Promise.all(changes.map(diffOf))).flat()
    note(`The model wants to call ${name}, which makes this change:`)
    return noteLines(lines, (line) => COLOURS[line.charAt(0)])
  }
  const command = value === undefined ? undefined : tool?.commandLine?.(value).line
  if (command === undefined) return note(`The model wants to call ${name} with ${JSON.stringify(input)}`)
  const rest = Object.entries(input as object).filter(([, each]) => each !== command)
  note(`The model wants to call ${name}${rest.length > 0 ? ` with ${JSON.stringify(Object.fromEntries(rest))}` : ''}:`)
  noteLines(command.split('\n').map((line, at) => `${at === 0 ? '$' : ' '} ${line}`))
}

async function diffOf({ path, oldText, newText }: FileChange): Promise<string[]> {
  const { structuredPatch } = await import('diff')
  // Where every line of both ends in CRLF, that is no part of the change.
  const isCrlf = [oldText, newText].every((text) => !/(?<!\r)\n/.test(text ?? ''))
  const [before, after] = [oldText ?? '', newText ?? ''].map((text) => (isCrlf ? text.replaceAll('\r\n', '\n') : text))
  const patch = structuredPatch(path, path, before!, after!, '', '', { context: 3, maxEditLength: MAX_EDIT_LENGTH })
  const whole = (sign: string, text = ''): string[] =>
    (text ? text.replace(/\n$/, '').split('\n') : []).map((line) => sign + line)
  const body = patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]) ?? [...whole('-', before), ...whole('+', after)]
  const named = (text: string | null): string => (text === null ? '/dev/null' : oneLine(path))
  return [`--- ${named(oldText)}`, `+++ ${named(newText)}`, ...body]
}

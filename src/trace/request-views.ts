/** Requests in words: each part, and how each request differs from the one before. */
import { systemBlocks, type Params } from '../frames/params.ts'
import { cutSizeOf } from '../frames/tool-output.ts'
import { firstBreak, type Fingerprint } from '../observe/explain-cache.ts'
import { asText, clip, count, gap } from './format.ts'
import { fromRanges, messagesOf, sizeOf, type Part, type Sent } from './sent.ts'
import { diffText } from './text-diff.ts'
import type { PartView, RequestView } from './view.ts'

const SETTING_CHARS = 60

/** A file may hold anything, so no field is trusted to have its type. */
type Fields = Record<string, unknown>

const fieldsOf = (value: unknown): Fields => Object(value) as Fields
const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : [])

export function viewPart({ kind, value }: Part): PartView {
  const fields = fieldsOf(value)
  if (kind === 'message') return { title: asText(fields.role), text: listOf(fields.content).map(blockText).join('\n') }
  if (kind === 'system') return { title: 'system', text: systemTexts(fields).join('\n\n') }
  if (kind === 'settings') {
    const lines = Object.entries(fields).map(([key, setting]) => `${key}: ${asText(setting)}`)
    return { title: 'settings', text: lines.join('\n') }
  }
  const { name, description, inputSchema, withheld, ...rest } = fields
  const texts = [description, inputSchema, Object.keys(rest).length > 0 ? rest : undefined].map((each) =>
    asText(each, 2),
  )
  return { title: asText(name), text: typeof withheld === 'number' ? gap(withheld) : texts.filter(Boolean).join('\n') }
}

function systemTexts({ system, systemSuffix }: Fields): string[] {
  return [system, systemSuffix]
    .flatMap((each) => listOf(systemBlocks(each as Params['system'])))
    .map(({ text }) => asText(text))
}

/** The bytes of an attachment stay out of the page. */
function blockText(block: Fields): string {
  const { type, name, text, input, malformed, output, isError, mediaType, data, url, fileId, withheld } = block
  const words = (value: unknown): string => (typeof withheld === 'number' ? gap(withheld) : asText(value))
  if (type === 'text') return words(text)
  if (type === 'reasoning') return `(reasoning) ${words(text)}`
  if (type === 'tool_call') return `→ ${asText(name)} ${words(malformed ?? input)}`
  if (type === 'tool_result') {
    const body = Array.isArray(output) ? listOf(output).map(blockText).join('\n') : output
    return `← ${asText(name)}${isError ? ' (error)' : ''} ${words(body)}`
  }
  const size = typeof data === 'string' ? count(Math.floor(data.length * 0.75), 'byte') : undefined
  return `(${[type, name, mediaType, size]
    .map((each) => asText(each))
    .filter(Boolean)
    .join(', ')}) ${words(text ?? url ?? fileId)}`
}

export function viewRequests(requests: Sent[], parts: Part[], views: PartView[]): RequestView[] {
  const valueOf = (id: number): Fields => fieldsOf(parts[id]!.value)

  function cuts({ added }: Sent): string[] {
    const blocks = fromRanges(added).flatMap((id) => listOf(valueOf(id).content))
    return blocks.flatMap(({ type, name, output }) => {
      const size = type === 'tool_result' && typeof output !== 'undefined' && cutSizeOf({ output: output as string })
      return size ? `The result of ${asText(name)} was cut: the whole has ${count(size, 'byte')}.` : []
    })
  }

  function differences(before: Sent, now: Sent): string[] {
    const notes: string[] = []
    const [gone, added] = [sizeOf(before) - now.kept, sizeOf(now) - now.kept]
    if (gone > 0) notes.push(`From message ${now.kept} on, ${count(gone, 'message')} gave way to ${count(added)}.`)
    else if (added > 0) notes.push(`${count(added, 'new message')} since the call before.`)
    if (before.system !== now.system) notes.push('The system prompt has changed.')
    const [had, has] = [before, now].map(({ tools }) => new Map(tools.map((id) => [views[id]!.title, id])))
    for (const name of new Set([...had!.keys(), ...has!.keys()])) {
      if (had!.get(name) === has!.get(name)) continue
      notes.push(`The tool ${name} ${!had!.has(name) ? 'is new' : has!.has(name) ? 'has changed' : 'is gone'}.`)
    }
    const [was, is] = [valueOf(before.settings), valueOf(now.settings)]
    for (const key of new Set([...Object.keys(was), ...Object.keys(is)])) {
      const [from, to] = [was[key], is[key]].map((each) => asText(each) || 'unset')
      if (from !== to) notes.push(`${key} was ${clip(from!, SETTING_CHARS)}, and is ${clip(to!, SETTING_CHARS)}.`)
    }
    return notes.length > 0 ? notes : ['The same as in the call before.']
  }

  function cacheBreak(before: Sent, now: Sent): RequestView['cacheBreak'] {
    const hasGrown = now.kept === sizeOf(before)
    const print = (request: Sent): Fingerprint => ({
      tools: request.tools.map(String),
      system: systemTexts(valueOf(request.system)),
      message: hasGrown ? [] : messagesOf(request, requests).map(String),
    })
    const prints = [print(before), print(now)] as const
    const found = firstBreak(...prints)
    if (!found) return undefined
    const [was, is] = prints
      .map((each) => each[found.part][found.index])
      .map((each) => (found.part === 'system' || each === undefined ? (each ?? '') : views[Number(each)]!.text))
    return { ...found, change: was === is ? undefined : diffText(was!, is!) }
  }

  return requests.map(({ previous, kept, added, tools, system, settings, cachePoints, label }) => {
    const now = { previous, kept, added, tools, system, settings, cachePoints, label }
    const before = previous === undefined ? undefined : requests[previous]
    if (!before) return { ...now, notes: cuts(now) }
    return { ...now, notes: [...differences(before, now), ...cuts(now)], cacheBreak: cacheBreak(before, now) }
  })
}

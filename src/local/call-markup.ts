/** The ways in which models write a call as text. Each reader gives nothing as soon as the text cannot be a call. */
import type { ToolCall } from '../frames/messages.ts'
import type { ToolSpec } from '../frames/params.ts'
import { coerceJson } from '../json/coerce.ts'
import { isObject, parseJson } from '../json/parse.ts'
import { advance, peek, seek, take, takeBefore, takeSpace, type Cursor, type Parser } from './cursor.ts'

export type WrittenCall = Omit<ToolCall, 'id'>
export type Offered = ReadonlyMap<string, ToolSpec>

type Reader = (cursor: Cursor, tools: Offered) => Parser<WrittenCall[] | undefined>

/** By the mark that starts the markup, which has been read. */
export const READERS: Record<string, Reader> = {
  '<tool_call>': readHermes,
  '<function=': readFunction,
  '[TOOL_CALLS]': readMistral,
  '<|python_tag|>': readLlama,
}

function* takeAfterSpace(cursor: Cursor, ...words: string[]): Parser<string | undefined> {
  yield* takeSpace(cursor)
  return yield* take(cursor, ...words)
}

/** `<tool_call>` around JSON, a `<function=` or a name. A whole call may lack the closing tag. */
function* readHermes(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const isXml = yield* takeAfterSpace(cursor, '<function=')
  const read = isXml ? readFunction : /\w/.test(yield* peek(cursor)) ? readGlm : readJsonCalls
  const calls = yield* read(cursor, tools)
  if (calls) yield* takeAfterSpace(cursor, '</tool_call>')
  return calls
}

/** `name>`, then JSON (Llama) or `<parameter=key>value</parameter>` for each argument (Qwen), then `</function>`. */
function* readFunction(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const name = (yield* take(cursor, ...[...tools.keys()].map((each) => `${each}>`)))?.slice(0, -1)
  if (name === undefined) return undefined
  yield* takeSpace(cursor)
  const call = yield* (yield* peek(cursor)) === '{'
    ? readArguments(cursor, name)
    : readParameters(cursor, tools.get(name)!)
  if (!call) return undefined
  yield* takeAfterSpace(cursor, '</function>')
  // Qwen leaves out the opening tag at times, and still writes this one.
  yield* takeAfterSpace(cursor, '</tool_call>')
  return [call]
}

/** A name, then `<arg_key>key</arg_key><arg_value>value</arg_value>` for each argument, then `</tool_call>`. */
function* readGlm(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const isNameStart = (start: string): boolean => [...tools.keys()].some((each) => each.startsWith(start))
  let name = ''
  for (let char; (char = yield* peek(cursor)) && isNameStart(name + char);) name += advance(cursor, 1)
  const tool = tools.get(name)
  if (!tool) return undefined
  const entries: [string, string][] = []
  while (yield* takeAfterSpace(cursor, '<arg_key>')) {
    const key = yield* takeBefore(cursor, /[<\n]/)
    if (!(yield* take(cursor, '</arg_key>')) || !(yield* takeAfterSpace(cursor, '<arg_value>'))) return undefined
    let value = ''
    if (!(yield* seek(cursor, ['</arg_value>'], (piece) => (value += piece)))) return undefined
    yield* take(cursor, '</arg_value>')
    entries.push([key, value])
  }
  return (yield* take(cursor, '</tool_call>')) ? [fromTexts(tool, entries)] : undefined
}

function* readParameters(cursor: Cursor, tool: ToolSpec): Parser<WrittenCall | undefined> {
  const following = ['<parameter=', '</function>', '</tool_call>']
  const entries: [string, string][] = []
  let next = yield* take(cursor, ...following)
  while (next === '<parameter=') {
    const key = yield* takeBefore(cursor, /[>\n]/)
    if (!(yield* take(cursor, '>'))) return undefined
    let value = ''
    for (next = undefined; !next;) {
      if (!(yield* seek(cursor, ['</parameter>'], (piece) => (value += piece)))) return undefined
      const closing = (yield* take(cursor, '</parameter>'))! + (yield* takeSpace(cursor))
      next = yield* take(cursor, ...following)
      if (!next) value += closing
    }
    entries.push([key, value.replace(/^\r?\n|\r?\n$/g, '')])
  }
  return next ? fromTexts(tool, entries) : undefined
}

/** Every value is text in the XML forms, so only the schema can say which are numbers or lists. */
function fromTexts({ name, inputSchema }: ToolSpec, entries: [string, string][]): WrittenCall {
  const written = Object.fromEntries(entries)
  const coerced = coerceJson(written, inputSchema)
  return { name, input: coerced.problems ? written : coerced.value }
}

/** A JSON list of calls, or `name[ARGS]{...}`. */
function* readMistral(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  yield* takeSpace(cursor)
  if (/[[{]/.test(yield* peek(cursor))) return yield* readJsonCalls(cursor, tools)
  const name = yield* takeBefore(cursor, /[\s[{]/)
  if (!tools.has(name)) return undefined
  if (yield* take(cursor, '[CALL_ID]')) yield* takeBefore(cursor, /\W/)
  yield* take(cursor, '[ARGS]')
  yield* takeSpace(cursor)
  const call = yield* readArguments(cursor, name)
  return call && [call]
}

/** JSON calls, with semicolons between them. */
function* readLlama(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const calls: WrittenCall[] = []
  do {
    const more = yield* readJsonCalls(cursor, tools)
    if (!more) return undefined
    for (const call of more) calls.push(call)
  } while ((yield* takeAfterSpace(cursor, ';')) && (yield* takeSpace(cursor), (yield* peek(cursor)) === '{'))
  yield* take(cursor, '<|eom_id|>', '<|eot_id|>')
  return calls
}

/** A reply that is JSON calls and nothing else, bare or in fences. Beside prose, the same JSON may be an example. */
export function* readUnmarked(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const calls: WrittenCall[] = []
  do {
    const isFenced = yield* take(cursor, '```')
    if (isFenced) yield* take(cursor, 'json', 'tool_call')
    yield* takeSpace(cursor)
    const head = yield* readHead(cursor, tools)
    const json = head && (yield* readJson(cursor, head))
    const more = json ? toCalls(parseJson(json), tools, true) : undefined
    if (!more || (isFenced && !(yield* takeAfterSpace(cursor, '```')))) return undefined
    for (const call of more) calls.push(call)
    yield* takeBefore(cursor, /[^\s;]/)
  } while (yield* peek(cursor))
  return cursor.ending === 'whole' ? calls : undefined
}

/** Reads as much JSON as shows whether it may be a call, so that other JSON streams. */
function* readHead(cursor: Cursor, tools: Offered): Parser<string | undefined> {
  const list = (yield* take(cursor, '[')) ?? ''
  if (!(yield* takeAfterSpace(cursor, '{'))) return undefined
  const key = yield* takeAfterSpace(cursor, '"name"', '"type"', '"function"', '"arguments"', '"parameters"')
  if (!key || !(yield* takeAfterSpace(cursor, ':'))) return undefined
  if (key !== '"name"' && key !== '"type"') return `${list}{${key}:`
  const values = key === '"name"' ? [...tools.keys()] : ['function']
  const value = yield* takeAfterSpace(cursor, ...values.map((each) => JSON.stringify(each)))
  return value && `${list}{${key}:${value}`
}

/** Marked JSON that names a tool and cannot be read is a malformed call, so that the model is told. */
function* readJsonCalls(cursor: Cursor, tools: Offered): ReturnType<Reader> {
  const opening = yield* takeAfterSpace(cursor, '{', '[')
  const json = opening && (yield* readJson(cursor, opening))
  if (!json) return undefined
  const value = parseJson(json)
  if (value !== undefined) return toCalls(value, tools, false)
  const name = /["']name["']\s*:\s*["']([^"']*)/.exec(json)?.[1] ?? ''
  return tools.has(name) ? [{ name, input: {}, malformed: json }] : undefined
}

function* readArguments(cursor: Cursor, name: string): Parser<WrittenCall | undefined> {
  const json = (yield* take(cursor, '{')) && (yield* readJson(cursor, '{'))
  return json ? withArguments(name, json) : undefined
}

/** Reads on from `head`, which ends outside any string, to the last bracket or to a closing tag that comes before it. */
function* readJson(cursor: Cursor, head: string): Parser<string | undefined> {
  let json = head
  let depth = /^[[{]+/.exec(head)![0].length
  let isInString = false
  while (depth > 0) {
    json += yield* takeBefore(cursor, isInString ? /["\\]/ : /["[\]{}<]/)
    const char = yield* peek(cursor)
    if (char === '<') return json
    if (char === '') return cursor.ending === 'whole' && /<\/\w+>\s*$/.test(json) ? json : undefined
    json += advance(cursor, 1)
    if (char === '"') isInString = !isInString
    else if (char === '\\') json += advance(cursor, (yield* peek(cursor)).length)
    else depth += '[{'.includes(char) ? 1 : -1
  }
  return json
}

function withArguments(name: string, given: unknown): WrittenCall {
  const input = typeof given === 'string' ? parseJson(given) : given
  return input === undefined ? { name, input: {}, malformed: given as string } : { name, input }
}

/** With no mark around it, a call must have arguments and no other field, which tells it from a tool's definition. */
function toCalls(value: unknown, tools: Offered, isUnmarked: boolean): WrittenCall[] | undefined {
  const calls: WrittenCall[] = []
  for (const item of [value].flat()) {
    const fields = isObject(item) && isObject(item.function) ? item.function : item
    if (!isObject(fields)) return undefined
    const { name, arguments: args, parameters, type: _type, id: _id, ...others } = fields
    const given = args ?? parameters
    const hasOthers = Object.keys(others).length > 0
    if (typeof name !== 'string' || !tools.has(name)) return undefined
    if (isUnmarked && (given === undefined || hasOthers)) return undefined
    calls.push(withArguments(name, given ?? others))
  }
  return calls.length > 0 ? calls : undefined
}

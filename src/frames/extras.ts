/** What a reply brings beside its text and calls: citations, files, and the work of tools that the provider runs. */
import { event } from './factories.ts'
import type { MediaBlock, Message } from './messages.ts'
import type { Frame } from './types.ts'

/** A source that a model cites. */
export interface Citation {
  url?: string
  title?: string
  /** The source's own words. */
  quote?: string
  /** The provider's id of a file that is the source. */
  fileId?: string
  /** The words of the reply that it belongs to. Absent when the provider names none, or a stage has replaced them. */
  text?: string
  /** Where `text` is in the text of its model call, as for `slice`. */
  start?: number
  end?: number
}

/** A call of a tool that the provider runs. One whose result comes in a later reply is in both, under one id. */
export interface HostedCall {
  id: string
  name: string
  input?: unknown
  output?: unknown
  isError?: boolean
}

export interface TokenLogprob {
  token: string
  logprob: number
  /** The likeliest tokens at this place. */
  top?: { token: string; logprob: number }[]
}

/** The fields of a message or a result that hold them. Each is absent where there is none. */
export interface ReplyExtras {
  sources?: Citation[]
  /** Images and files that the model or a hosted tool made. */
  files?: MediaBlock[]
  hosted?: HostedCall[]
  /** Those of the text, when the `logprobs` setting asks for them, unless a stage has changed the text. */
  logprobs?: TokenLogprob[]
}

/** The EVENTs that are a model's output: a RESET retracts them, and a STEP makes them part of its message. */
export interface ReplyEventData {
  'reply.citation': Citation
  'reply.file': MediaBlock
  'reply.hosted_call': Pick<HostedCall, 'id' | 'name' | 'input'>
  'reply.hosted_result': Omit<HostedCall, 'input'>
}

const NAMES = new Set<string>(['reply.citation', 'reply.file', 'reply.hosted_call', 'reply.hosted_result'])

export function isReplyEvent(frame: Frame): boolean {
  return frame.type === 'EVENT' && NAMES.has(frame.content.name)
}

/** A source, which follows the words that it belongs to. */
export function citation(source: Citation): Frame<'EVENT'> {
  return event('reply.citation', source)
}

/** An image or a file that the model made. */
export function generatedFile(file: MediaBlock): Frame<'EVENT'> {
  return event('reply.file', file)
}

/** A call that the provider runs. It is only shown. */
export function hostedCall(call: ReplyEventData['reply.hosted_call']): Frame<'EVENT'> {
  return event('reply.hosted_call', call)
}

/** The result of a call that the provider ran. */
export function hostedResult(result: ReplyEventData['reply.hosted_result']): Frame<'EVENT'> {
  return event('reply.hosted_result', result)
}

/** Whether a message has something to show that is not in its content, such as an image with no words. */
export function hasExtras(message: Message): boolean {
  return message.role === 'assistant' && (message.files ?? message.hosted ?? message.sources) !== undefined
}

/** A stored message's hosted calls, files and citations as frames again. */
export function extraFrames({ hosted = [], files = [], sources = [] }: ReplyExtras): Frame<'EVENT'>[] {
  const calls = hosted.flatMap(({ id, name, input, ...result }) => [
    ...(input === undefined ? [] : [hostedCall({ id, name, input })]),
    ...(result.output === undefined ? [] : [hostedResult({ id, name, ...result })]),
  ])
  return [...calls, ...files.map(generatedFile), ...sources.map(citation)]
}

/** What the reply events of one model call add to its message, whose text is `said`. */
export function foldExtras(events: readonly Frame<'EVENT'>[], said: string): ReplyExtras {
  const dataOf = <Data>(start: string): Data[] =>
    events.flatMap(({ content }) => (content.name.startsWith(start) && content.data ? [content.data as Data] : []))
  return present({
    sources: dataOf<Citation>('reply.citation').map((source) => anchor(source, said)),
    files: dataOf('reply.file'),
    hosted: joinCalls(dataOf('reply.hosted')),
  })
}

/** The lists of all the replies of a run. Only the citations of `last` keep their offsets. */
export function joinExtras(replies: readonly ReplyExtras[], last: ReplyExtras): ReplyExtras {
  const { logprobs } = last
  const unplaced = ({ start: _, end: __, ...source }: Citation): Citation => source
  return {
    ...present({
      sources: replies.flatMap((reply) => (reply === last ? reply.sources : reply.sources?.map(unplaced)) ?? []),
      files: replies.flatMap(({ files = [] }) => files),
      hosted: joinCalls(replies.flatMap(({ hosted = [] }) => hosted)),
    }),
    ...(logprobs && { logprobs }),
  }
}

function present(lists: Required<Pick<ReplyExtras, 'sources' | 'files' | 'hosted'>>): ReplyExtras {
  return Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0))
}

/** Puts each result with the latest call of its id. */
function joinCalls(parts: HostedCall[]): HostedCall[] {
  const calls: HostedCall[] = []
  const byId = new Map<string, HostedCall>()
  for (const part of parts) {
    const call = part.input === undefined ? byId.get(part.id) : undefined
    if (call) Object.assign(call, part)
    else byId.set(part.id, calls[calls.push({ ...part }) - 1]!)
  }
  return calls
}

export function withoutWords({ text: _, start: __, end: ___, ...source }: Citation): Citation {
  return source
}

/** A stage may have changed the text. The citation is then placed where its words now are, or left with none. */
export function anchor(source: Citation, said: string): Citation {
  const { text, start = said.length } = source
  const rest = withoutWords(source)
  if (typeof text !== 'string' || text === '' || typeof start !== 'number') return rest
  const places = [said.indexOf(text, start), said.lastIndexOf(text, start)].filter((at) => at >= 0)
  const [nearest] = places.sort((a, b) => Math.abs(a - start) - Math.abs(b - start))
  return nearest === undefined ? rest : { ...rest, text, start: nearest, end: nearest + text.length }
}

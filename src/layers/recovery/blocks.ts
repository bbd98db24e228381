/** Names blocks by their content, which outlasts a restart and a compaction, and leaves out those that are named. */
import { perMessage } from '../../frames/derived.ts'
import { digest } from '../../frames/digest.ts'
import type { ContentBlock, Message } from '../../frames/messages.ts'
import { byteLength } from '../../platform/bytes.ts'

type Block = Message['content'][number]

const ATTACHMENT_BYTES = 4500
const REFUSED_RESULT = 'The call ended, but its result is left out: the provider refused it.'

export interface Part {
  kind: 'words' | 'reasoning' | 'attachment'
  key: string
  /** The index of its message. */
  at: number
  block: Block
}

function kindOf({ type }: Block): Part['kind'] {
  if (type === 'text' || type === 'tool_result' || type === 'tool_call') return 'words'
  return type === 'reasoning' ? 'reasoning' : 'attachment'
}

function innerBlocks(block: Block): Block[] {
  return block.type === 'tool_result' && Array.isArray(block.output) ? block.output : []
}

/** The same picture with other words, or from another call, is another attachment. */
const indexOf = perMessage((message) => {
  const keys = new Map<Block, string>()
  const words = message.content.map((block) => (block.type === 'text' ? block.text : ''))
  for (const block of message.content) {
    keys.set(block, digest(kindOf(block) === 'attachment' ? [block, words] : block))
    for (const inner of innerBlocks(block)) {
      if (kindOf(inner) === 'attachment') keys.set(inner, digest([inner, 'id' in block && block.id]))
    }
  }
  /** The latest form with something left out, so that it is the same object in each round. */
  const short: { without?: string; message?: Message } = {}
  return { keys, short }
})

/** Words are named with who spoke next, so that a "yes" which got no answer is not taken for one that did. */
function keyIn(messages: readonly Message[], at: number, block: Block, key: string): string {
  return block.type === 'text' ? `${key}.${messages[at + 1]?.role}` : key
}

/** All that may be left out, oldest first. The message that the user is waiting for an answer to is never touched. */
export function partsOf(messages: readonly Message[]): Part[] {
  const open = messages.at(-1)?.role === 'user' ? messages.slice(0, -1) : messages
  return open.flatMap((message, at) =>
    Array.from(indexOf(message).keys, ([block, key]) => ({
      kind: kindOf(block),
      key: keyIn(messages, at, block, key),
      at,
      block,
    })),
  )
}

export function attachmentsIn(messages: readonly Message[], type = 'all'): Part[] {
  const latest = messages.at(-1)?.role === 'user' ? messages.at(-1)!.content : []
  // Those of the latest message count towards a limit, and have no key to be left out by.
  const kept = latest.filter((block) => kindOf(block) === 'attachment')
  return [
    ...partsOf(messages).filter(({ kind }) => kind === 'attachment'),
    ...kept.map((block): Part => ({ kind: 'attachment', key: '', at: messages.length - 1, block })),
  ].filter(({ block }) => type === 'all' || type === block.type)
}

/** A notice takes the place of an attachment or a result, and a call loses its input. An unanswered message with nothing left goes. */
export function leaveOut(messages: Message[], unwanted: ReadonlySet<string>): Message[] {
  if (unwanted.size === 0) return messages
  return messages.flatMap((message, at) => {
    if (at === messages.length - 1 && message.role === 'user') return message
    const { keys, short } = indexOf(message)
    const gone = [...keys].filter(([block, key]) => unwanted.has(keyIn(messages, at, block, key)))
    if (gone.length === 0) return message
    if (gone.length === keys.size && message.role === 'user' && messages[at + 1]?.role === 'user') return []
    const without = gone.map(([, key]) => key).join()
    if (short.without !== without) Object.assign(short, { without, message: shorten(message, new Map(gone)) })
    return short.message ?? []
  })
}

function shorten(message: Message, gone: ReadonlyMap<Block, string>): Message | undefined {
  function change(block: Block): Block | [] {
    if (block.type === 'tool_result' && gone.has(block)) return { ...block, output: REFUSED_RESULT, isError: true }
    if (block.type === 'tool_result' && Array.isArray(block.output)) {
      return { ...block, output: block.output.flatMap(change) as ContentBlock[] }
    }
    if (!gone.has(block)) return block
    if (block.type === 'tool_call') return { type: 'tool_call', id: block.id, name: block.name, input: {} }
    if (kindOf(block) !== 'attachment') return []
    return { type: 'text', text: `[The ${block.type} is left out: the provider refused it.]` }
  }
  const content = message.content.flatMap(change)
  return content.length > 0 ? ({ ...message, content } as Message) : undefined
}

/** In bytes of text. */
export const sizeOf = perMessage(({ content }) => sizeOfBlocks(content))

export function sizeOfBlocks(blocks: string | readonly Block[]): number {
  if (typeof blocks === 'string') return byteLength(blocks)
  let size = 0
  for (const block of blocks) {
    if (block.type === 'tool_result') size += sizeOfBlocks(block.output)
    else if (block.type === 'tool_call') size += byteLength(JSON.stringify(block))
    else size += block.text === undefined ? ATTACHMENT_BYTES : byteLength(block.text)
  }
  return size
}

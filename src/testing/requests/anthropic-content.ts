/** Anthropic's rules for messages: their blocks, their order, their media and their cache marks. */
import { isBase64, isObject, matches, objects, repeated, type Wire } from './rule.ts'

const CALL_ID = /^[a-zA-Z0-9_-]+$/
const MAX_CACHE_MARKS = 4
const MAX_IMAGES = 100
const MAX_IMAGE_BYTES = 5 * 2 ** 20

/** How a file of each type that is taken begins, in base64. */
const IMAGE_TYPES = new Map([
  ['image/jpeg', '/9j/'],
  ['image/png', 'iVBORw0KGg'],
  ['image/gif', 'R0lGOD'],
  ['image/webp', 'UklGR'],
])

/** The role that a block is kept for. */
const ROLE_OF: Record<string, string> = {
  tool_use: 'assistant',
  thinking: 'assistant',
  redacted_thinking: 'assistant',
  tool_result: 'user',
  image: 'user',
  document: 'user',
}

/** Blocks of other protocols. */
const FOREIGN = /^(image_url|file|audio|video|(input|output)_\w+)$/

export interface Placed {
  block: Wire
  role: string
  /** The message's index. */
  index: number
  /** As in `messages.2.content.0`. */
  at: string
}

export function blocksOf(content: unknown): Wire[] {
  if (typeof content !== 'string') return objects(content)
  return content === '' ? [] : [{ type: 'text', text: content }]
}

export function isThinking({ type }: Wire): boolean {
  return type === 'thinking' || type === 'redacted_thinking'
}

/** The blocks of all messages in order. The service joins messages of one role, so their borders mean little. */
export function placedBlocks(body: Wire): Placed[] {
  return objects(body.messages).flatMap(({ role, content }, index) =>
    blocksOf(content).map((block, place) => ({ block, role, index, at: `messages.${index}.content.${place}` })),
  )
}

/** With the blocks inside each tool result before it. */
function allBlocks(body: Wire): Placed[] {
  return placedBlocks(body).flatMap((outer) => {
    const inner = outer.block.type === 'tool_result' ? objects(outer.block.content) : []
    return [...inner.map((block, place) => ({ ...outer, block, at: `${outer.at}.content.${place}` })), outer]
  })
}

export function* messages(body: Wire): Generator<string> {
  if (!Array.isArray(body.messages)) return yield 'messages: Field required'
  if (body.messages.length === 0) yield 'messages: at least one message is required'
  if (objects(body.system).some(({ text }) => !matches(text, /\S/)))
    yield 'system: text content blocks must be non-empty'
  for (const [index, { role, content }] of objects(body.messages).entries()) {
    const blocks = blocksOf(content)
    const isPrefill = role === 'assistant' && index === body.messages.length - 1
    const texts = blocks.filter(({ type }) => type === 'text').map(({ text }) => text)
    if (!['user', 'assistant', 'system'].includes(role)) yield `messages.${index}: Unexpected role "${role}"`
    if (blocks.length === 0 && !isPrefill && role !== 'system') {
      yield `messages.${index}: all messages must have non-empty content except for the optional final assistant message`
    }
    if (matches(texts.join(''), /^\s+$/)) yield 'messages: text content blocks must contain non-whitespace text'
    if (isPrefill && matches(blocks.at(-1)?.text, /\s$/)) {
      yield 'messages: final assistant content cannot end with trailing whitespace'
    }
    if (blocks.at(-1)?.type === 'thinking' && body.messages[index + 1]?.role !== role) {
      yield `messages.${index}: The final block in an assistant message cannot be \`thinking\`.`
    }
  }
  for (const placed of allBlocks(body)) yield* fieldsOf(placed)
}

function* fieldsOf({ block, role, at }: Placed): Generator<string> {
  const { type } = block
  if (typeof type !== 'string') return yield `${at}.type: Field required`
  if (FOREIGN.test(type)) yield `${at}: Input tag '${type}' found using 'type' does not match any of the expected tags`
  if (Object.hasOwn(ROLE_OF, type) && ROLE_OF[type] !== role) {
    yield `${at}: \`${type}\` blocks can only be in \`${ROLE_OF[type]}\` messages`
  }
  if (type === 'text' && !matches(block.text, /[^]/)) yield 'messages: text content blocks must be non-empty'
  if (type === 'thinking' && !block.signature) yield `${at}: Invalid \`signature\` in \`thinking\` block`
  if (type === 'tool_use') {
    if (!matches(block.id, CALL_ID)) yield `${at}.tool_use.id: String should match pattern '${CALL_ID.source}'`
    if (!block.name) yield `${at}.tool_use.name: String should have at least 1 character`
    if (!isObject(block.input)) yield `${at}.tool_use.input: Input should be a valid dictionary`
  }
  if (type === 'tool_result' && block.is_error && blocksOf(block.content).length === 0) {
    yield `${at}.tool_result: content cannot be empty if \`is_error\` is true`
  }
}

/** The calls of a turn are answered, once each, at the very start of the next turn. */
export function* pairing(body: Wire): Generator<string> {
  const blocks = placedBlocks(body)
  const open = new Map<string, number>()

  function* closeTurn(): Generator<string> {
    const [index] = open.values()
    if (index === undefined) return
    yield `messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...open.keys()].join(', ')}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`
    open.clear()
  }

  for (const [place, { block, role, index, at }] of blocks.entries()) {
    if (block.type === 'tool_result') {
      // A result that says "running" leaves its call to be answered again later.
      if (open.delete(block.tool_use_id) || block.status) continue
      yield `${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}. Each \`tool_result\` block must have a corresponding \`tool_use\` block in the previous message.`
    } else if (role !== 'assistant' || blocks[place - 1]?.role !== role) yield* closeTurn()
    if (block.type === 'tool_use') open.set(block.id, index)
  }
  yield* closeTurn()
  const ids = blocks.flatMap(({ block }) => (block.type === 'tool_use' ? [block.id] : []))
  for (const id of repeated(ids)) yield `messages: \`tool_use\` ids must be unique. Found ${id} more than once.`
}

export function* media(body: Wire): Generator<string> {
  const attached = allBlocks(body).filter(({ block }) => block.type === 'image' || block.type === 'document')
  const images = attached.filter(({ block }) => block.type === 'image').length
  if (images > MAX_IMAGES) yield `Too much media: 0 document pages + ${images} images > ${MAX_IMAGES}`
  for (const { block, at } of attached) {
    if (!isObject(block.source)) yield `${at}.${block.type}.source: Field required`
    if (block.source?.type !== 'base64') continue
    const { media_type: type, data } = block.source
    const where = `${at}.${block.type}.source.base64`
    const types = block.type === 'image' ? [...IMAGE_TYPES.keys()] : ['application/pdf']
    if (!types.includes(type)) yield `${where}.media_type: Input should be '${types.join("', '")}'`
    else if (!isBase64(data)) yield `${where}: invalid base64 data`
    else if (block.type === 'image') {
      if (data.length > MAX_IMAGE_BYTES) {
        yield `${where}: image exceeds 5 MB maximum: ${data.length} bytes > ${MAX_IMAGE_BYTES} bytes`
      }
      if ([...IMAGE_TYPES].some(([other, start]) => other !== type && data.startsWith(start))) {
        yield `${where}.data: Image does not match the provided media type ${type}`
      }
    }
  }
}

export function* cacheMarks(body: Wire): Generator<string> {
  const blocks = allBlocks(body).map(({ block }) => block)
  // The mark on the request itself goes to the last block.
  const automatic = blocks.at(-1)?.cache_control ? [] : [body]
  const marked = [...objects(body.tools), ...objects(body.system), ...blocks, ...automatic].filter(
    (each) => each.cache_control,
  )
  if (marked.length > MAX_CACHE_MARKS) {
    yield `A maximum of ${MAX_CACHE_MARKS} blocks with cache_control may be provided. Found ${marked.length}.`
  }
  if (marked.some(isThinking)) yield 'thinking.cache_control: Extra inputs are not permitted'
  if (marked.some((each) => each.cache_control.type !== 'ephemeral'))
    yield "cache_control.type: Input should be 'ephemeral'"
  const lives = marked.map((each) => each.cache_control.ttl ?? '5m')
  if (lives.some((ttl) => ttl !== '5m' && ttl !== '1h')) yield "cache_control.ttl: Input should be '5m' or '1h'"
  if (lives.includes('5m') && lives.lastIndexOf('1h') > lives.indexOf('5m')) {
    yield "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
  }
}

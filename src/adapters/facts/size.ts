/** The size of a prompt without a tokeniser: a token for every four bytes. */
import type { ModelRequest } from '../../core/request.ts'
import { scanMessages } from '../../frames/derived.ts'
import type { Message } from '../../frames/messages.ts'
import { systemBlocks } from '../../frames/params.ts'
import { byteLength } from '../../platform/bytes.ts'

const ATTACHMENT_TOKENS = 500
const TURN_TOKENS = 4

const sizes = new WeakMap<Message, number>()

const tokensIn = (text: string | undefined): number => byteLength(text ?? '') / 4

function sizeOfBlocks(blocks: string | Message['content']): number {
  if (typeof blocks === 'string') return tokensIn(blocks)
  let size = 0
  for (const block of Array.isArray(blocks) ? blocks : []) {
    if (block.type === 'tool_call') size += TURN_TOKENS + tokensIn(block.name + JSON.stringify(block.input))
    else if (block.type === 'tool_result') size += TURN_TOKENS + sizeOfBlocks(block.output)
    else if (block.type !== 'reasoning') size += block.text === undefined ? ATTACHMENT_TOKENS : tokensIn(block.text)
  }
  return size
}

function sizeOf(message: Message): number {
  if (!sizes.has(message)) sizes.set(message, TURN_TOKENS + sizeOfBlocks(message.content))
  return sizes.get(message)!
}

function fixedSize({ system, systemSuffix, tools }: ModelRequest['params']): number {
  const listed = tools?.filter(({ deferLoading }) => !deferLoading)
  return sizeOfBlocks([system, systemSuffix].flatMap(systemBlocks)) + tokensIn(JSON.stringify(listed))
}

const sizeOfAll = scanMessages(0, (total, message) => total + sizeOf(message))

export function promptSize({ messages, params }: ModelRequest): number {
  return fixedSize(params) + sizeOfAll(messages)
}

/** The size of the prompt up to the end of each message. */
export function runningSizes({ messages, params }: ModelRequest): number[] {
  let total = fixedSize(params)
  return messages.map((message) => (total += sizeOf(message)))
}

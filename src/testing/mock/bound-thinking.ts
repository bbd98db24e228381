/**
 * Signatures that bind a thinking block to the system prompt, the tools and the messages before it, as current Claude
 * models do. A signature holds all that is needed to check it, so it outlives the mock that made it.
 */
import { createHash } from 'node:crypto'
import { sortKeys } from '../../frames/json-value.ts'
import { blocksOf, isThinking, placedBlocks } from '../requests/anthropic-content.ts'
import type { Wire } from '../requests/rule.ts'

/** What a model that does not bind signs with. Every model takes it back. */
export const UNBOUND_SIGNATURE = 'bW9jaw=='

const BETA = 'thinking-binding-controls-2026-08-01'
const NEEDS_BETA = `That setting requires the \`${BETA}\` value in the \`anthropic-beta\` header.`
const BOUND_ELSEWHERE =
  'The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'

const digest = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 16)

/** Cache marks and the order of keys are no part of a prompt. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (key, each) => (key === 'cache_control' ? undefined : sortKeys(key, each)))
}

export interface Binding {
  problems: string[]
  /** Signs the thinking that opens the reply to this request. */
  sign(thinking: string): string
}

/** Thinking may be left out from the start of a conversation or from its end, but not from between two blocks. */
export function checkBinding(body: Wire, headers: Record<string, string>): Binding {
  const problems: string[] = []
  const asksToDrop = body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block'
  if (body.thinking?.block_binding && !headers['anthropic-beta']?.includes(BETA)) {
    problems.push(`thinking.block_binding: Extra inputs are not permitted. ${NEEDS_BETA}`)
  }
  let prefix = digest(canonical([blocksOf(body.system), body.tools ?? []]))
  let previous = ''
  for (const { block, role, at } of placedBlocks(body)) {
    if (!isThinking(block)) prefix = digest(prefix + canonical([role, block]))
    else if (block.type === 'thinking' && block.signature !== UNBOUND_SIGNATURE) {
      const [ofText, ofPrefix, ofPrevious] = String(block.signature).split('.')
      const invalid = `${at}: Invalid \`signature\` in \`thinking\` block`
      if (ofText !== digest(String(block.thinking))) problems.push(invalid)
      else if (ofPrefix === prefix && (previous === '' || ofPrevious === previous)) previous = digest(block.signature)
      else if (!asksToDrop) problems.push(`${invalid}. ${BOUND_ELSEWHERE}`)
    }
  }
  return { problems, sign: (thinking) => [digest(thinking), prefix, previous].join('.') }
}

import type { TextBlock } from '../frames/messages.ts'
import type { Fields } from './provider.ts'

export type Marked = Pick<TextBlock, 'cachePoint' | 'cacheTtl'>

/** Anthropic's form of a block's cache mark, which gateways copy. `ttl` is for a mark that names none. */
export function cacheControl({ cachePoint, cacheTtl }: Marked, ttl?: string): Fields | undefined {
  return cachePoint ? { type: 'ephemeral', ttl: cacheTtl ?? ttl } : undefined
}

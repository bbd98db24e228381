/** What was learnt about a conversation, found again by the messages that it began with. */
import { sharedStart } from '../frames/derived.ts'
import type { Message } from '../frames/messages.ts'
import { createHash, type Hash } from '../platform/digest.ts'

const MAX_ENTRIES = 1000
/** How much text is hashed before other work gets a turn. */
const SLICE_CHARS = 2 ** 20

/** The first `length` messages of a conversation. */
export interface Prefix {
  length: number
  digest: string
}

export interface Prefixes<Entry extends Prefix> {
  /** The entry for the longest start of these messages, among those that were kept and the one that is given. */
  find(messages: readonly Message[], given?: Entry): Promise<Entry | undefined>
  digestOf(messages: readonly Message[], length: number): Promise<string>
  keep(entry: Entry): Entry
}

interface Checkpoint extends Prefix {
  hash: Hash
}

/** An entry is found only by a conversation that holds every word it was made from, so none learns of another. */
export function createPrefixes<Entry extends Prefix>(render: (message: Message) => string): Prefixes<Entry> {
  /** The least recently used first. */
  const byDigest = new Map<string, Entry>()
  /** By a conversation's first message, so that each message is hashed once. */
  const hashed = new WeakMap<Message, { seen: readonly Message[]; checkpoints: Map<number, Checkpoint> }>()

  function keep(entry: Entry): Entry {
    byDigest.delete(entry.digest)
    byDigest.set(entry.digest, entry)
    if (byDigest.size > MAX_ENTRIES) byDigest.delete(byDigest.keys().next().value!)
    return entry
  }

  async function hashUpTo(messages: readonly Message[], lengths: number[]): Promise<Map<number, Checkpoint>> {
    const before = hashed.get(messages[0]!)
    const shared = before ? sharedStart(before.seen, messages) : 0
    const checkpoints = new Map([...(before?.checkpoints ?? [])].filter(([length]) => length <= shared))
    // The last message has a cache mark, and is another object next time. Hashing then goes on from the one before it.
    const missing = new Set(
      lengths.filter((length) => !checkpoints.has(length)).flatMap((length) => [length - 1, length]),
    )
    let reached: Checkpoint | undefined
    let chars = 0
    for (const length of [...new Set([...checkpoints.keys(), ...missing])].sort((a, b) => a - b)) {
      if (!checkpoints.has(length)) {
        const hash = reached?.hash.copy() ?? createHash()
        for (const message of messages.slice(reached?.length ?? 0, length)) {
          const text = render(message)
          hash.update(`${text.length}:${text}`)
          if ((chars += text.length) < SLICE_CHARS) continue
          chars = 0
          await new Promise((resolve) => setTimeout(resolve))
        }
        checkpoints.set(length, { length, hash, digest: hash.hex() })
      }
      reached = checkpoints.get(length)
    }
    hashed.set(messages[0]!, { seen: messages, checkpoints })
    return checkpoints
  }

  return {
    async find(messages, given) {
      const entries = [...byDigest.values(), ...(given ? [given] : [])]
      const lengths = entries.map(({ length }) => length).filter((length) => length > 0 && length <= messages.length)
      if (lengths.length === 0) return undefined
      const checkpoints = await hashUpTo(messages, lengths)
      for (const length of lengths.sort((a, b) => b - a)) {
        const { digest } = checkpoints.get(length)!
        if (byDigest.has(digest)) return keep(byDigest.get(digest)!)
        if (digest === given?.digest) return given
      }
      return undefined
    },
    digestOf: async (messages, length) => (await hashUpTo(messages, [length])).get(length)!.digest,
    keep,
  }
}

/** Plans that were made before, found again by the messages that they were made for. */
import { createHash } from '../../platform/digest.ts'
import { assertVersion } from '../../storage/files.ts'
import type { Message } from '../../frames/messages.ts'
import { NO_PLAN, type Plan } from './plan.ts'
import { render } from './transcript.ts'

const VERSION = 1
const MAX_PLANS = 1000

export interface SavedPlan extends Plan {
  version: number
  digest: string
}

export interface Plans {
  /** The latest plan for a start of these messages, from this process or from a session's note. */
  find(messages: Message[], noted: SavedPlan | undefined): Plan
  save(messages: Message[], plan: Plan): SavedPlan
}

/** A plan is found only by a conversation that holds every word it was made from, so none learns of another. */
export function createPlans(): Plans {
  /** The least recently used first. */
  const byDigest = new Map<string, SavedPlan>()

  function keep(plan: SavedPlan): SavedPlan {
    byDigest.delete(plan.digest)
    byDigest.set(plan.digest, plan)
    if (byDigest.size > MAX_PLANS) byDigest.delete(byDigest.keys().next().value!)
    return plan
  }

  return {
    find(messages, noted) {
      if (noted) assertVersion(noted.version, VERSION, "The session's compaction note")
      const lengths = [...byDigest.values(), noted ?? NO_PLAN].map(({ length }) => length)
      for (const digest of digests(messages, lengths).reverse()) {
        if (digest === noted?.digest) return byDigest.get(digest) ?? noted
        if (byDigest.has(digest)) return keep(byDigest.get(digest)!)
      }
      return NO_PLAN
    },
    save: (messages, plan) => keep({ ...plan, version: VERSION, digest: digests(messages, [plan.length])[0]! }),
  }
}

/** The digest of each start of the conversation that has one of these lengths, shortest first. */
function digests(messages: Message[], lengths: number[]): string[] {
  const wanted = new Set(lengths)
  const hash = createHash()
  return messages.slice(0, Math.max(...lengths)).flatMap((message, index) => {
    const text = render(message)
    hash.update(`${text.length}:${text}`)
    return wanted.has(index + 1) ? hash.hex() : []
  })
}

import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Layer } from '../core/types.ts'
import { systemBlocks } from '../frames/params.ts'
import { sha256 } from '../platform/digest.ts'
import { defined } from '../platform/defined.ts'
import type { Listener } from './events.ts'
import { safeListener } from './safe-listener.ts'
import { remember } from './recent.ts'

/** The first part of a request that differs from the request before. The provider's cache ends there. */
export interface CacheBreak {
  part: 'tools' | 'system' | 'message'
  /** Which tool, system block or message, from 0. */
  index: number
  /** The same in words. */
  explanation: string
  session?: string
}

/** Digests, so that no conversation is kept. In the order in which providers build the prompt. */
export type Fingerprint = Record<CacheBreak['part'], string[]>

const NOUNS = { tools: 'Tool', system: 'System block', message: 'Message' }

/**
 * A model layer that tells `listener` when a request does more than add messages to the one before: that of the same
 * run, or else the latest of the same session. Runs with no session count as one session.
 */
export function explainCache(listener: Listener<CacheBreak>): Layer {
  const report = safeListener(listener, 'explainCache: the listener')
  const bySession = new Map<string | undefined, Fingerprint>()
  const ofRun = scopeKey<{ latest?: Fingerprint }>('explainCache')

  return (inner) =>
    answer((request, run) => {
      const { session } = request.params
      const now = fingerprint(request)
      const own = ofRun.state(run, () => ({})) ?? {}
      const before = own.latest ?? bySession.get(session)
      own.latest = now
      remember(bySession, session, now)
      const found = before && firstBreak(before, now)
      if (found) report(defined({ ...found, session }))
      return inner(requestFrames(request), run)
    })
}

function fingerprint({ messages, params }: ModelRequest): Fingerprint {
  return {
    tools: (params.tools ?? []).map(digest),
    system: [params.system, params.systemSuffix].flatMap(systemBlocks).map(digest),
    message: messages.map(digest),
  }
}

/** Cache marks move with every request, and are no part of what is cached. */
function digest(part: object): string {
  const json = JSON.stringify(part, (key, value: unknown) => (key === 'cachePoint' ? undefined : value))
  return sha256(json).slice(0, 18)
}

export function firstBreak(before: Fingerprint, now: Fingerprint): CacheBreak | undefined {
  for (const part of ['tools', 'system', 'message'] as const) {
    const length = part === 'message' ? before[part].length : Math.max(before[part].length, now[part].length)
    for (let index = 0; index < length; index++) {
      const [was, is] = [before[part][index], now[part][index]]
      if (was === is) continue
      const how = was && is ? 'has changed' : is ? 'is new' : 'is gone'
      return {
        part,
        index,
        explanation: `${NOUNS[part]} ${index} ${how}, so nothing from there on is read from the cache`,
      }
    }
  }
  return undefined
}

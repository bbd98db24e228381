/** Which messages an earlier run left without an answer. Only their words may be left out. */
import type { ModelRequest } from '../../core/request.ts'
import type { Run } from '../../core/types.ts'
import { digest, digestOf } from '../../frames/digest.ts'
import type { Message } from '../../frames/messages.ts'
import { notesFor } from '../../parts/scope-keys.ts'

const MAX_FAILED = 1000

export interface Unanswered {
  /** Notes a request that stayed refused. */
  add(request: ModelRequest, run: Run | undefined): void
  /** Their indexes. */
  find(request: ModelRequest, run: Run | undefined): Set<number>
}

export function createUnanswered(): Unanswered {
  /** The first run that failed on each end of a conversation, the oldest first. */
  const failed = new Map<string, string | undefined>()

  return {
    add({ messages }, run) {
      const name = nameEnds(messages).at(-1)
      if (name !== undefined && !failed.has(name)) failed.set(name, run?.scope?.id)
      if (failed.size > MAX_FAILED) failed.delete(failed.keys().next().value!)
    },

    find(request, run) {
      const { messages } = request
      const start = afterLastReply(messages)
      const end = messages.at(-1)?.role === 'user' ? messages.length - 1 : messages.length
      // A request that failed counts only as a whole: a document that comes again with another question is part of it.
      const last = nameEnds(messages)
        .slice(0, Math.max(0, end - start))
        .findLastIndex((name) => failed.has(name) && (!run?.scope || failed.get(name) !== run.scope.id))
      const found = new Set(Array.from({ length: last + 1 }, (_, offset) => start + offset))

      const stored = notesFor(request, run)?.unanswered?.() ?? []
      const storedStart = afterLastReply(stored)
      let before = end
      for (const [index, message] of [...stored.entries()].reverse()) {
        let at = messages.findLastIndex((each, place) => place < before && digestOf(each) === digestOf(message))
        // A layer around, such as a mask, may have changed it. Then it is known by its place.
        const place = start + index - storedStart
        if (at < start && place >= start && place < before && messages[place]!.role === message.role) at = place
        // An earlier message with the same words has had its answer, unless the request itself brought that answer.
        if (at >= 0 && (at >= start || found.has(at + 1) || message.role === 'assistant')) found.add((before = at))
      }
      return found
    },
  }
}

/** For each message after the last reply, a name that stands for it and those between. */
function nameEnds(messages: readonly Message[]): string[] {
  let name = ''
  return messages.slice(afterLastReply(messages)).map((message) => (name = digest([name, digestOf(message)])))
}

function afterLastReply(messages: readonly Message[]): number {
  return messages.findLastIndex(({ role }) => role === 'assistant') + 1
}

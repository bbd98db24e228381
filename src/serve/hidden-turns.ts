/**
 * A run that stops for a client's tool may have used the agent's own tools first. The client never saw
 * that work, so it cannot send it back. It is kept here, or the model would have to do it all again.
 */
import { createHash, type Hash } from 'node:crypto'
import { sortKeys } from '../frames/json-value.ts'
import { callsOf, type Message, type ToolCall } from '../frames/messages.ts'
import { isInexactNumber } from '../json/forms.ts'
import type { Clock } from '../streams/clock.ts'
import { createMemory } from './memory.ts'

export interface Restored {
  /** The client's conversation, with each turn that is remembered in its full form. */
  messages: Message[]
  /** Keeps what this run added, for when the client comes back with results for these calls. */
  remember(calls: ToolCall[], added: Message[]): void
}

/** `owner` is whatever must be the same for a turn to come back: the client and the agent. */
export type RestoreTurns = (owner: unknown, conversation: Message[]) => Restored

export function createHiddenTurns(clock: Clock): RestoreTurns {
  const turns = createMemory(clock)

  return (owner, conversation) => {
    // Some models number their calls from 1, so a turn is known by what came before it too.
    const before = createHash('sha256').update(JSON.stringify(owner))
    const messages: Message[] = []
    for (const message of conversation) {
      if (message.role !== 'assistant') before.update(JSON.stringify(message))
      const turn = message.role === 'assistant' ? turns.get(keyOf(before, callsOf(message))) : undefined
      if (turn) {
        while (messages.at(-1)?.role === 'assistant') messages.pop()
        messages.push(...(JSON.parse(turn) as Message[]))
      } else messages.push(message)
    }

    function remember(calls: ToolCall[], added: Message[]): void {
      const key = keyOf(before, calls)
      if (added.some(hasHiddenWork)) turns.set(key, JSON.stringify(added))
      else turns.delete(key)
    }

    return { messages, remember }
  }
}

function keyOf(before: Hash, calls: ToolCall[]): string {
  return before
    .copy()
    .update(
      JSON.stringify(
        calls.map(({ id, name, input }) => [id, name, input]),
        asAnyClientHasIt,
      ),
    )
    .digest('base64')
}

/** A client that parses a call's arguments may send them back with sorted keys, or with a long number rounded. */
function asAnyClientHasIt(key: string, value: unknown): unknown {
  return isInexactNumber(value) ? Number(value) : sortKeys(key, value)
}

function hasHiddenWork({ content }: Message): boolean {
  return content.some(({ type }) => type === 'tool_result' || type === 'reasoning')
}

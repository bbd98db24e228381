import type { StopReason } from '../../../frames/types.ts'
import type { ToJson } from '../../digits.ts'
import { providerError } from '../../errors.ts'
import type { EventHandler } from '../../events.ts'
import type { Provider } from '../../provider.ts'
import type { Reply } from '../../reply.ts'
import { readAnnotation, readLogprobs, type Annotation, type WireLogprob } from '../extras.ts'
import { readUsage, type Counts } from '../usage.ts'
import { readCalls, type CallDelta } from './calls.ts'
import { readExtensions, type ExtendedChunk, type ExtendedDelta } from './extensions.ts'
import { readThoughts, type Part, type ThoughtDelta } from './thoughts.ts'

interface Delta extends ThoughtDelta, ExtendedDelta {
  annotations?: Annotation[] | null
  /** Some servers send a token that looks like a number as one. */
  content?: string | number | Part[] | null
  refusal?: string | null
  tool_calls?: CallDelta[] | null
  function_call?: CallDelta['function']
}

interface Choice {
  index?: number
  delta?: Delta | null
  finish_reason?: string | null
  logprobs?: { content?: WireLogprob[] | null } | null
  error?: unknown
}

interface Chunk extends ExtendedChunk {
  id?: string
  object?: string
  model?: string
  choices?: (Choice & { usage?: Counts | null })[] | null
  usage?: Counts | null
  x_groq?: { usage?: Counts; error?: unknown }
  error?: unknown
}

const REASONS: Record<string, StopReason> = {
  length: 'max_tokens',
  max_tokens: 'max_tokens',
  model_length: 'max_tokens',
  model_context_window_exceeded: 'max_tokens',
  content_filter: 'refusal',
  refusal: 'refusal',
  safety: 'refusal',
  sensitive: 'refusal',
  recitation: 'refusal',
  prohibited_content: 'refusal',
  pause_turn: 'pause',
}

const FAILURES = /error|^abort$|insufficient_system_resource|malformed_function_call/

export function readChunks(reply: Reply, provider: Provider): EventHandler<Chunk> {
  const thoughts = readThoughts(reply)
  const calls = readCalls(reply)
  const extensions = readExtensions(reply)
  let hasChoice = false
  /** The delta that came with the finish reason. Some servers send it twice. */
  let finalDelta: string | undefined
  /** A failure that came with a finish reason. It waits for the end, since the usage follows it. */
  let failed: Error | undefined

  function readText(text: string | undefined): void {
    if (!text) return
    thoughts.flush()
    reply.text(text)
  }

  function readDelta(delta: Delta, toJson: ToJson): void {
    const { content, refusal, tool_calls, function_call } = delta
    thoughts.read(delta)
    if (!Array.isArray(content)) readText(content?.toString())
    else {
      for (const part of content) {
        if (part.type === 'thinking' || part.type === 'reasoning') thoughts.readPart(part)
        else readText(part.text)
      }
    }
    if (delta.annotations) for (const each of delta.annotations) readAnnotation(reply, each, 0)
    extensions.readDelta(delta)
    if (refusal) reply.refusal = (reply.refusal ?? '') + refusal
    if (tool_calls?.length) {
      thoughts.flush()
      for (const call of tool_calls) calls.read(call, toJson)
    } else if (function_call) calls.read({ function: function_call }, toJson)
  }

  function readChoice({ delta, finish_reason, logprobs }: Choice, toJson: ToJson): void {
    hasChoice = true
    readLogprobs(reply, logprobs?.content)
    if (delta && !(finish_reason && JSON.stringify(delta) === finalDelta)) readDelta(delta, toJson)
    if (!finish_reason) return
    finalDelta = JSON.stringify(delta)
    const word = finish_reason.toLowerCase().split(':')[0]!
    if (FAILURES.test(word)) failed ??= providerError(`The provider stopped with the reason "${finish_reason}"`)
    // A later "stop" does not undo a "length".
    reply.reason =
      REASONS[word] ?? reply.reason ?? (/^(tool_calls?|tool_use|function_call)$/.test(word) ? 'tool_use' : 'end')
  }

  return {
    event(chunk, _, toJson) {
      const { choices, x_groq } = chunk
      const choice = choices?.find(({ index }) => !index)
      const counts = chunk.usage ?? x_groq?.usage ?? choice?.usage
      if (counts) reply.usage = readUsage(counts, provider.reasoningOnlyInTotal) ?? reply.usage
      reply.model ||= chunk.model
      reply.extras.responseId ||= chunk.id
      extensions.readChunk(chunk)
      if (choice) readChoice(choice, toJson)
      const error = chunk.error ?? choice?.error ?? x_groq?.error ?? (chunk.object === 'error' && chunk)
      if (!error) return
      failed = providerError(error)
      if (!choice?.finish_reason) throw failed
    },
    end(sawDone) {
      if (failed) throw failed
      thoughts.flush()
      calls.end()
      extensions.end()
      // Some servers send no finish reason, and some no [DONE]. A stream with neither was cut short.
      reply.isComplete = sawDone ? hasChoice : reply.reason !== undefined
    },
  }
}

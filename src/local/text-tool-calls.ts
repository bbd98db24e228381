import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer, Run } from '../core/types.ts'
import { text, toolCall } from '../frames/factories.ts'
import { isProvisional, isToolResult } from '../frames/guards.ts'
import { callsOf } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { sha256 } from '../platform/digest.ts'
import { READERS, readUnmarked, type Offered, type WrittenCall } from './call-markup.ts'
import { seek, take, takeSpace, type Parser } from './cursor.ts'
import { parseText, type Passage } from './parse-text.ts'
import { createQuoting } from './quoting.ts'

const MARKS = Object.keys(READERS)
/** The id of a call that has been read and not yet numbered. */
const NO_ID = ''

/**
 * A model layer that turns tool calls written as text into calls: `<tool_call>` with JSON or XML, `<function=name>`,
 * `[TOOL_CALLS]`, `<|python_tag|>`, and a reply that is only the JSON of a call. Markup stays text where it is quoted,
 * is cut off, or names a tool that the request does not offer. Put `thinkTags` inside it.
 */
export function textToolCalls(): Layer {
  return (inner) =>
    answer((request, run) => {
      const tools = offeredBy(request.params)
      const reply = inner(requestFrames(request), run)
      return tools.size > 0 ? withCalls(reply, request, tools, run) : reply
    })
}

function offeredBy({ tools = [], toolChoice }: Params): Offered {
  const allowed = tools.filter(({ name }) =>
    typeof toolChoice === 'object' ? name === toolChoice.name : toolChoice !== 'none',
  )
  return new Map(allowed.map((tool) => [tool.name, tool]))
}

async function* withCalls(reply: Frames, request: ModelRequest, tools: Offered, run?: Run): AsyncGenerator<Frame> {
  // JSON that was asked for is the answer, whatever it looks like.
  const takesUnmarked = request.params.outputSchema === undefined
  const ids = createIds(request)
  let step: 'writing' | 'calling' | 'called' = 'writing'

  for await (const frame of parseText(reply, (passage) => readReply(passage, tools, takesUnmarked), run)) {
    const { type, content } = frame
    if (type === 'RESET') ids.retract()
    if (type === 'STEP') ids.commit()
    if (type === 'TOOL' && content.phase === 'call' && content.id === NO_ID) {
      step = 'calling'
      yield { type, content: { ...content, id: ids.next(content) } }
    } else if ((type === 'STEP' && step === 'calling') || (type === 'END' && step !== 'writing')) {
      step = 'called'
      yield (content?.reason ?? 'end') === 'end'
        ? ({ type, content: { ...content, reason: 'tool_use' } } as Frame)
        : frame
    } else {
      if (type === 'RESET' || isToolResult(frame) || (step === 'called' && isProvisional(frame))) step = 'writing'
      yield frame
    }
  }
}

/** The same call at the same place in a conversation gets the same id. Nine letters and digits suit every template. */
function createIds({ messages }: ModelRequest): { next(call: WrittenCall): string; commit(): void; retract(): void } {
  let taken: Set<string> | undefined
  let count = 0
  let committed = 0
  return {
    next({ name, input, malformed }) {
      taken ??= new Set(
        messages.flatMap((each) => (each.role === 'assistant' ? callsOf(each).map(({ id }) => id) : [])),
      )
      for (;;) {
        const facts = JSON.stringify([messages.length, count++, name, malformed ?? input])
        const id = sha256(facts).slice(0, 9)
        if (!taken.has(id)) return id
      }
    },
    commit: () => void (committed = count),
    retract: () => void (count = committed),
  }
}

function* readReply({ cursor, emit, follows }: Passage, tools: Offered, takesUnmarked: boolean): Parser {
  const quoting = createQuoting()

  function say(piece: string): void {
    quoting.add(piece)
    if (piece !== '') emit(text(piece))
  }

  /** Reads what may be calls, with the space before them. If it is none, all that was read is text. */
  function* attempt(mayBeUnmarked: boolean, followsCall: boolean): Parser<boolean> {
    cursor.recorded = ''
    yield* takeSpace(cursor)
    const isOnlySpace = cursor.unread === ''
    const mark = yield* take(cursor, ...MARKS)
    const reader = mark ? READERS[mark] : mayBeUnmarked ? readUnmarked : undefined
    const calls = reader && (yield* reader(cursor, tools))
    if (!calls && !(followsCall && isOnlySpace)) say(cursor.recorded)
    cursor.recorded = undefined
    for (const call of calls ?? []) emit(toolCall({ id: NO_ID, ...call }))
    return calls !== undefined
  }

  let hasCalled = yield* attempt(takesUnmarked && follows !== 'output', false)
  for (;;) {
    while (hasCalled) hasCalled = yield* attempt(false, true)
    const mark = yield* seek(cursor, MARKS, say)
    if (!mark) return
    if (quoting.isQuoted()) say((yield* take(cursor, mark))!)
    else hasCalled = yield* attempt(false, false)
  }
}

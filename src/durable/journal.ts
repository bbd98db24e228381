/** The layers that make a run replayable. They know nothing of the database. */
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, Run } from '../core/types.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { notesFor, SESSION_NOTES, type SessionNotes } from '../parts/scope-keys.ts'
import { lostOutcome } from '../tools/handler.ts'
import { toPlainOutput } from '../tools/output.ts'
import type { ToolLayer, ToolOutcome } from '../parts/tool.ts'

/** The finished steps of a run, by name, so that the order in which parallel steps finish does not matter. */
export interface Journal {
  /** Fires when the run is no longer this worker's. */
  lost: AbortSignal
  /** What an earlier worker recorded under this name. */
  recall<T>(name: string): T | undefined
  /** Resolves when the value, which is plain data, is durable. Rejects when the run is no longer this worker's. */
  record(name: string, value: unknown): Promise<void>
  /** Resolves when the run was this worker's a moment ago, and rejects when it is not. It waits out an outage. */
  confirm(): Promise<void>
}

export class Superseded extends Error {
  constructor() {
    super('Another worker has taken it over')
  }
}

const INTERRUPTED_OUTPUT =
  'The call was interrupted, because its worker stopped. It was not repeated, and it may or may not have taken effect.'

/** For one execution of one run. Both go outermost, so that no other layer can answer differently on replay. */
export function journalLayers(journal: Journal): { modelLayer: Layer; toolLayer: ToolLayer } {
  let modelCalls = 0

  const modelLayer: Layer = (inner) =>
    answer(async function* (request, run) {
      const name = `model ${++modelCalls}`
      const recorded = journal.recall<Frame[]>(name)
      const notes = stepNotes(journal, name, run)
      const offered = run?.scope?.exchange.offers?.byCall
      if (recorded) {
        for (const [id, wasOffered] of journal.recall<[string, boolean][]>(`${name} offers`) ?? [])
          offered?.set(id, wasOffered)
        notes.replay()
        return yield* withoutNotes(recorded, notesFor(request, run))
      }

      await journal.confirm()
      const reply: Frame[] = []
      // What makes the reply final is held back until the reply is recorded.
      const held: Frame[] = []
      for await (const frame of inner(requestFrames(request), notes.run)) {
        reply.push(frame)
        if (held.length > 0 || frame.type === 'STEP' || isTerminal(frame)) held.push(frame)
        else yield frame
      }
      // The layers that took tools out of the request do not run again, and those tools must still not run.
      if (offered?.size) await journal.record(`${name} offers`, [...offered])
      await notes.record()
      await journal.record(name, reply)
      yield* held
    })

  const toolLayer: ToolLayer = (next) => async (call, context) => {
    const name = `tool ${modelCalls} ${JSON.stringify(call.id)}`
    const recorded = journal.recall<ToolOutcome>(name)
    const notes = stepNotes(journal, name, context.run)
    if (recorded) return (notes.replay(), recorded)

    const isOnce = context.tool?.execute !== undefined && !context.tool.idempotent
    if (isOnce && journal.recall(`${name} started`)) return { output: INTERRUPTED_OUTPUT, isError: true }
    if (isOnce) await journal.record(`${name} started`, true)
    await journal.confirm()
    const outcome = await next(call, { ...context, run: notes.run }).catch((thrown: unknown) =>
      lostOutcome(call, thrown, context),
    )
    await notes.record()
    await journal.record(name, outcome.pending ? { pending: outcome.pending } : toPlainOutput(outcome))
    return outcome
  }

  return { modelLayer, toolLayer }
}

/** The layers inside a finished step do not run again, so the notes that they set are recorded with it. */
function stepNotes<Given extends Run | undefined>(
  journal: Journal,
  step: string,
  run: Given,
): { run: Given; record(): Promise<void>; replay(): void } {
  const notes = SESSION_NOTES.get(run)
  const written: [string, unknown][] = []
  function set(name: string, data: unknown): void {
    written.push([name, data])
    notes?.set(name, data)
  }
  return {
    run: notes ? (SESSION_NOTES.provide(run, { ...notes, set }) as Given) : run,
    record: async () => (written.length > 0 ? journal.record(`${step} notes`, written) : undefined),
    replay: () => journal.recall<typeof written>(`${step} notes`)?.forEach(([name, data]) => notes?.set(name, data)),
  }
}

/** Release 0.1.0 recorded a session's note as an EVENT in the reply. */
function* withoutNotes(recorded: Frame[], notes: SessionNotes | undefined): Generator<Frame> {
  for (const frame of recorded) {
    const note =
      frame.type === 'EVENT' && frame.content.name === 'note' && (Object(frame.content.data) as Record<string, unknown>)
    if (note && typeof note.name === 'string') notes?.set(note.name, note.data)
    else yield frame
  }
}

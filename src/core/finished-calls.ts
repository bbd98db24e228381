/** A tool that has finished is never recorded as unfinished, whatever becomes of its result on the way out. */
import { toolResult } from '../frames/factories.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Frame } from '../frames/types.ts'
import { scopeKey } from './scope.ts'
import type { Run } from './types.ts'

type Named = Pick<ToolCall, 'id' | 'name'>

const FINISHED = scopeKey<Map<string, { isError?: boolean }>>('finished calls')

/** The calls of a run whose tools have finished, by id. A stage that runs tools enters each as soon as it has. */
export function finishedCalls(run: Run | undefined): Map<string, { isError?: boolean }> {
  return FINISHED.state(run, () => new Map()) ?? new Map()
}

/** What stands for the output of a call that finished. A guard may not have seen that output, so none of it shows. */
export function withheldOutput(isError: boolean | undefined, why = 'the run stopped first'): string {
  return `The call ${isError ? 'ran and failed' : 'ran and finished'}, but its output is withheld: ${why}.`
}

/** The calls of the latest step that have passed some point with no result behind them. */
export class OpenCalls {
  #draft: Named[] | undefined
  #open: Map<string, Named> | undefined
  readonly #run: Run | undefined

  constructor(run: Run | undefined) {
    this.#run = run
  }

  add(frame: Frame): void {
    if (frame.type === 'TOOL') {
      if (frame.content.phase === 'call') (this.#draft ??= []).push(frame.content)
      if (frame.content.phase !== 'result') return
      if (this.#draft) this.#commit()
      this.#open?.delete(frame.content.id)
    } else if (frame.type === 'STEP') this.#commit()
    else if (frame.type === 'RESET') this.#draft = undefined
  }

  /** Whether there are calls that no STEP has made final. */
  hasDraft(): boolean {
    return this.#draft !== undefined
  }

  /** Results for those whose tools have finished, and with `otherwise` an error result for each of the others. */
  close(otherwise?: string): Frame[] {
    const calls = [...(this.#open?.values() ?? [])]
    this.#open = undefined
    return calls.flatMap((call) => {
      const finished = finishedCalls(this.#run).get(call.id)
      if (finished) return toolResult(call, withheldOutput(finished.isError), finished)
      return otherwise === undefined ? [] : toolResult(call, otherwise, { isError: true })
    })
  }

  #commit(): void {
    this.#open = this.#draft && new Map(this.#draft.map((call) => [call.id, call]))
    this.#draft = undefined
  }
}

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
export interface OpenCalls {
  add(frame: Frame): void
  /** Whether there are calls that no STEP has made final. */
  hasDraft(): boolean
  /** Results for those whose tools have finished, and with `otherwise` an error result for each of the others. */
  close(otherwise?: string): Frame[]
}

export function followCalls(run: Run | undefined): OpenCalls {
  let draft: Named[] = []
  let open: Map<string, Named> | undefined

  function commit(): void {
    open = draft.length > 0 ? new Map(draft.map((call) => [call.id, call])) : undefined
    draft = []
  }

  return {
    add(frame) {
      if (frame.type === 'TOOL') {
        if (frame.content.phase === 'call') draft.push(frame.content)
        if (frame.content.phase !== 'result') return
        if (draft.length > 0) commit()
        open?.delete(frame.content.id)
      } else if (frame.type === 'STEP') commit()
      else if (frame.type === 'RESET') draft = []
    },
    hasDraft: () => draft.length > 0,
    close(otherwise) {
      const calls = [...(open?.values() ?? [])]
      open = undefined
      return calls.flatMap((call) => {
        const finished = finishedCalls(run).get(call.id)
        if (finished) return toolResult(call, withheldOutput(finished.isError), finished)
        return otherwise === undefined ? [] : toolResult(call, otherwise, { isError: true })
      })
    },
  }
}

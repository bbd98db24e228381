import { aborted, end, error, param, step, text, type Frame, type Params, type Result, type Run } from 'it-harness'

/** A harness's own answer, from the result of one of its parts. */
export function answerWith(
  result: Pick<Result, 'text' | 'reason' | 'error' | 'detail' | 'output'>,
  run: Run | undefined,
): Frame[] {
  if (run?.signal?.aborted) return [aborted(run.signal)]
  if (result.error) {
    const { usage: _, ...content } = result.error // The part's own event has counted it.
    return [error(content)]
  }
  const { reason, detail, output } = result
  if (reason === 'tool_use') {
    const message = 'A part left tool calls open. Make it an agent that runs them, with `approve` if they need it.'
    return [error({ message, source: 'harness', kind: 'invalid_request', retryable: false })]
  }
  const rest = { ...(detail !== undefined && { detail }), ...(output !== undefined && { output }) }
  return [text(result.text), step(reason), end(reason, rest)]
}

/** The settings that a part takes from the run. Its system prompt, session and caps are its own. */
export function inherited(params: Params): Frame[] {
  return ['metadata', 'systemSuffix', 'client', 'subAgent'].flatMap((key) =>
    params[key] ? [param(key, params[key])] : [],
  )
}

export function assertStages(stages: Record<string, unknown>, harness: string): void {
  for (const [name, stage] of Object.entries(stages)) {
    if (typeof stage !== 'function') throw new TypeError(`${harness}: ${name} must be a function, not ${typeof stage}`)
  }
}

export function assertCounts(counts: Record<string, unknown>, least: number, harness: string): void {
  for (const [name, count] of Object.entries(counts)) {
    if (Number.isInteger(count) && (count as number) >= least) continue
    throw new RangeError(`${harness}: ${name} must be a whole number of ${least} or more, not ${String(count)}`)
  }
}

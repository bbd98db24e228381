import { assertFunction } from '../core/checks.ts'
import { describeError } from '../frames/errors.ts'
import { warn } from '../platform/warn.ts'

/** A listener that is never waited for and never throws. Its first failure becomes a process warning. */
export function safeListener<Args extends unknown[]>(
  listener: (...args: Args) => unknown,
  what: string,
): (...args: Args) => void {
  assertFunction(listener, what)
  let hasWarned = false

  function warnOnce(thrown: unknown): void {
    if (!hasWarned) warn(`${what} failed, and the run goes on: ${describeError(thrown)}`)
    hasWarned = true
  }

  return (...args) => void new Promise((resolve) => resolve(listener(...args))).catch(warnOnce)
}

/** A copy for a listener, so that changing it changes nothing in the run. What cannot be copied is given as it is. */
export function snapshot<Value>(value: Value): Value {
  try {
    return structuredClone(value)
  } catch {
    return value
  }
}

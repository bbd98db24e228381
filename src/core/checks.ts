/** Checks of configuration, made where a stage is built. */

export function assertFunction(value: unknown, what: string): void {
  if (typeof value === 'function') return
  const got = value instanceof Promise ? 'a promise (await it first)' : typeof value
  throw new TypeError(`${what} must be a function, not ${got}`)
}

/** `Infinity` passes, as "no limit". */
export function assertPositive(value: unknown, what: string): void {
  if (typeof value === 'number' && value > 0) return
  throw new RangeError(`${what} must be a positive number, not ${String(value)}`)
}

export function isCount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0 && Math.floor(value) === value
}

export function assertStages(stages: unknown[], what: string): void {
  if (stages.length === 0) throw new TypeError(`${what} needs at least one stage`)
  stages.forEach((each, index) => assertFunction(each, `${what}: stage ${index + 1}`))
}

/** For the `catch` of an optional peer's import: its absence becomes `message`, and any other failure stays as it is. */
export function explainMissingPeer(message: string): (cause: NodeJS.ErrnoException) => never {
  return (cause) => {
    throw cause.code === 'ERR_MODULE_NOT_FOUND' ? new Error(message, { cause }) : cause
  }
}

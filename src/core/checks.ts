/** Checks of configuration, made where a stage is built. */

export function assertFunction(value: unknown, what: string): void {
  if (typeof value === 'function') return
  throw new TypeError(`${what} must be a function, not ${describeMistake(value)}`)
}

function describeMistake(value: unknown): string {
  if (value instanceof Promise) return 'a promise (await it first)'
  if ('doStream' in Object(value)) return 'an AI SDK model (give it to fromAiSdk first)'
  if (Array.isArray(value)) return 'an array (spread it)'
  if ('name' in Object(value)) return "an object (if it is an extension, it belongs in an agent's extensions)"
  return typeof value
}

export const UNCALLED_LAYER = 'was not called. Write it with its parentheses, as in wrap(model, retry())'

/** For a function that makes a layer. Given as the layer itself, it gets a stage in place of its first argument. */
export function assertCalled(firstArgument: unknown, name: string): void {
  if (typeof firstArgument === 'function') throw new TypeError(`The layer ${name} ${UNCALLED_LAYER}`)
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

/**
 * For the `catch` of an optional peer's import: its absence becomes `message`, and any other failure stays as it is.
 * Await the import inside a `try`, which is how every bundler knows that it is optional.
 */
export function explainMissingPeer(message: string): (cause: unknown) => never {
  return (cause) => {
    const { code = '' } = Object(cause) as { code?: string | number }
    throw String(code).endsWith('MODULE_NOT_FOUND') ? new Error(message, { cause }) : cause
  }
}

import type { PartialArg } from '../../wire/gemini.ts'
import { failure } from '../errors.ts'

/** `.name`, `[0]` or `['a name']`. */
const STEP = /\.([^.[]+)|\[(\d+)\]|\[['"](.*?)['"]\]/g

/** Puts one streamed value into a call's arguments. The pieces of a string come under one path. */
export function addPartialArg(args: Record<string, unknown>, arg: PartialArg): void {
  const { jsonPath, stringValue, numberValue, boolValue } = arg
  const value = stringValue ?? numberValue ?? boolValue ?? ('nullValue' in arg ? null : undefined)
  if (value === undefined) return
  const steps = Array.from(jsonPath.matchAll(STEP), ([, name, index, quoted]) => name ?? quoted ?? Number(index))
  let holder = args
  for (const [at, step] of steps.entries()) {
    if (Array.isArray(holder) && !(typeof step === 'number' && step <= holder.length)) {
      throw failure('server', `The provider sent an argument out of order, at ${jsonPath}`)
    }
    const present = Object.hasOwn(holder, step) ? holder[step] : undefined
    const joined = typeof present === 'string' && typeof value === 'string' ? present + value : value
    const next = at === steps.length - 1 ? joined : (present ?? (typeof steps[at + 1] === 'number' ? [] : {}))
    // Defined and not assigned, since a model may name an argument `__proto__`.
    Object.defineProperty(holder, step, { value: next, enumerable: true, writable: true, configurable: true })
    holder = next as typeof holder
  }
}

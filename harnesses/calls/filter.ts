import type { Result, Verdict } from 'it-harness'

/** `true` accepts a result. `false` rejects it, and so does a string, which tells the model why. */
export type Filter<Value> = (value: Value, reply: Result) => boolean | string | Promise<boolean | string>

export function assertFilter(filter: unknown): void {
  if (filter !== undefined && typeof filter !== 'function') throw new TypeError('filter must be a function')
}

export async function rejection<Value>(
  filter: Filter<Value> | undefined,
  value: Value,
  reply: Result,
): Promise<Verdict> {
  const said = filter ? await filter(value, reply) : true
  if (said && typeof said !== 'string') return undefined
  return { problem: said || 'It did not pass a check.' }
}

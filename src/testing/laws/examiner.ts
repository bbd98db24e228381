/** Runs experiments, and turns what they find into a report. */
import { assertPositive, isCount } from '../../core/checks.ts'
import type { Frame } from '../../frames/types.ts'
import { createScope, watching, type Scope } from '../resources.ts'
import { TIMEOUT_MS, turns } from '../waiting.ts'
import { LAWS, type CheckOptions, type Law, type LawFailure, type LawReport } from './report.ts'
import { shrink } from './shrink.ts'

export interface Finding {
  law: Law
  problem: string
  /** What shows it, where that is not the experiment's input as given. */
  input?: Frame[]
}

export function findings(problems: Partial<Record<Law, string | false | undefined>>): Finding[] {
  return Object.entries(problems).flatMap(([law, problem]) => (problem ? { law: Number(law) as Law, problem } : []))
}

/** Must be right for any part of its input too, since a failing input is shrunk. */
export type Experiment = (input: Frame[]) => Promise<Finding[]>

/** Thrown when the stage hangs. The check ends there, since each further experiment would wait as long. */
export class Hang extends Error {
  readonly finding: Finding

  constructor(finding: Finding) {
    super(finding.problem)
    this.finding = finding
  }
}

export interface Examiner {
  readAhead: number
  timeoutMs: number
  context: unknown
  openScope(): Scope
  /** Tries each input. `note` tells the reader of a failure how it was used. */
  examine(inputs: Frame[][], experiment: Experiment, note?: string): Promise<void>
  /** Takes findings whose input is not to be shrunk. */
  record(found: Finding[], input: Frame[]): void
  /** Whether the law was seen broken, on purpose or not. */
  isBroken(law: Law): boolean
  /** Side by side, which keeps a slow stage quick to check, unless calls are known to disturb each other. */
  each<Item>(items: Item[], attempt: (item: Item) => Promise<Finding[]>): Promise<Finding[]>
}

const OPTIONS = ['inputs', 'readAhead', 'breaks', 'timeoutMs', 'context']

function assertOptions(options: CheckOptions): void {
  const { inputs = [], readAhead = 0, breaks = {}, timeoutMs = 1 } = options
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key))
  if (unknown) throw new TypeError(`A check has no option "${unknown}". It has ${OPTIONS.join(', ')}`)
  if (!Array.isArray(inputs)) throw new TypeError('inputs must be an array, with one item for each input')
  if (!isCount(readAhead)) throw new RangeError(`readAhead must be a whole number, not ${String(readAhead)}`)
  assertPositive(timeoutMs, 'timeoutMs')
  if (Object.entries(breaks).some(([law, reason]) => !(law in LAWS) || typeof reason !== 'string')) {
    throw new TypeError(`breaks must give a reason for each law, as in { 2: 'It drops frames under load' }`)
  }
}

export async function runCheck(
  options: CheckOptions,
  check: (examiner: Examiner) => Promise<void>,
): Promise<LawReport> {
  assertOptions(options)
  const { readAhead = 1000, timeoutMs = TIMEOUT_MS, breaks = {}, context } = options
  const found = new Map<Law, LawFailure>()
  const scopes: Scope[] = []
  /** The law of the hang that ended the check. It cannot be excused, since the other laws went unchecked. */
  let fatal: Law | undefined

  function record(news: Finding[], given: Frame[]): void {
    for (const { law, problem, input = given } of news) {
      if (!found.has(law))
        found.set(law, { law, name: LAWS[law], message: `Law ${law} (${LAWS[law]}): ${problem}`, input })
    }
  }

  async function examine(inputs: Frame[][], experiment: Experiment, note = ''): Promise<void> {
    for (const input of inputs) {
      for (const finding of await experiment(input)) {
        const { law } = finding
        if (found.has(law)) continue
        const retry = async (smaller: Frame[]): Promise<Finding | undefined> =>
          (await experiment(smaller)).find((each) => each.law === law)
        // What is started once and then shared, such as a pool, is no leak.
        if (law === 5 && !(await retry(input))) continue
        const smallest = law in breaks ? { input, finding } : await shrink(input, finding, retry)
        record([{ ...smallest.finding, problem: smallest.finding.problem + note }], smallest.input)
      }
    }
  }

  async function each<Item>(items: Item[], given: (item: Item) => Promise<Finding[]>): Promise<Finding[]> {
    const attempt = (item: Item): Promise<Finding[]> =>
      given(item).catch((thrown: unknown) => {
        if (thrown instanceof Hang && thrown.finding.law in breaks) return [thrown.finding]
        throw thrown
      })
    const all: Finding[] = []
    if (found.has(3) || 3 in breaks) for (const item of items) all.push(...(await attempt(item)))
    else {
      for (const outcome of await Promise.allSettled(items.map(attempt))) {
        if (outcome.status === 'rejected') throw outcome.reason
        all.push(...outcome.value)
      }
    }
    return all
  }

  const openScope = (): Scope => scopes[scopes.push(createScope()) - 1]!

  await watching(async () => {
    try {
      const isBroken = (law: Law): boolean => found.has(law)
      await check({ readAhead, timeoutMs, context, openScope, examine, record, each, isBroken })
    } catch (thrown) {
      if (!(thrown instanceof Hang)) throw thrown
      fatal = thrown.finding.law
      record([thrown.finding], [])
    }
    await turns()
  })
  // A stage that was caught must not keep the tests from ending.
  if (found.size > 0) for (const { resources } of scopes) for (const { release } of resources) release?.()
  const failures = [...found.values()]
    .filter(({ law }) => law === fatal || !(law in breaks))
    .sort((a, b) => a.law - b.law)
  return { ok: failures.length === 0, failures }
}

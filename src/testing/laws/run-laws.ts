/** The laws of the run that a stage is given: 15 and 16. */
import { isDeepStrictEqual } from 'node:util'
import type { ModelRequest } from '../../core/request.ts'
import { scopeKey } from '../../core/scope.ts'
import type { Inbox, Run } from '../../core/types.ts'
import { message, param, text } from '../../frames/factories.ts'
import { collect } from '../../frames/fold.ts'
import type { Frame } from '../../frames/types.ts'
import { noop } from '../../streams/signals.ts'
import { MODEL_CALL } from '../resources.ts'
import { show } from '../show.ts'
import { findings, type Finding } from './examiner.ts'
import { complete, type Subject, type Trial } from './trial.ts'

const STEERING = ['whiskey steers', 'yankee steers too']

/** The reasons of a run that no guard has stopped. */
const UNREFUSED = ['end', 'tool_use', 'max_tokens', 'max_iterations']

/** Two messages arrive together: before the stage first looks, or only after that. */
export async function steering(subject: Subject, input: Frame[]): Promise<Finding[]> {
  for (const arrival of [1, 2]) {
    let takes = 0
    const waiting = [text(STEERING[0]!), message({ role: 'user', content: STEERING[1]! })]
    const inbox: Inbox = { take: () => (++takes === arrival ? waiting : []), watch: () => noop }
    const trial = await complete(subject, input, { extend: (run) => ({ ...run, inbox }) })
    // What is left in the inbox is its owner's to put in the result.
    if (takes < arrival) break
    const lost = await lostSteering(trial)
    const advice = 'Give each message that you take as a MESSAGE frame.'
    if (lost) return findings({ 16: `It took ${show(lost)} from the inbox, and no model or result got it. ${advice}` })
  }
  return []
}

async function lostSteering({ output, scope, state }: Trial): Promise<string | undefined> {
  const { reason, messages } = await collect(output)
  // The kit cannot see what is sent to a model other than a scripted one.
  const isOutOfSight = scope.resources.some(({ kind, what }) => kind === 'io' && what !== MODEL_CALL)
  if (state !== 'done' || isOutOfSight || !UNREFUSED.includes(reason)) return undefined
  // A guard may have rewritten them.
  if (messages.filter(({ role }) => role === 'user').length >= STEERING.length) return undefined
  const heard = JSON.stringify([scope.requests, messages]).toLowerCase()
  return STEERING.find((words) => !heard.includes(words))
}

/** A setting that no layer knows, so that each has to hand it on. */
export const UNKNOWN_SETTING = param('example', { nested: [1] })

/** Counts the uses of a run's functions, however many wrappers stand before them. */
type Uses = Record<'gate' | 'inbox' | 'keepAlive', number>

const USES = scopeKey<Uses>('law kit')

/** A run with every member. */
export function withEveryMember(run: Run): Run {
  const uses: Uses = { gate: 0, inbox: 0, keepAlive: 0 }
  return {
    ...USES.provide(run, uses),
    gate: () => ++uses.gate > 0,
    inbox: { take: () => (uses.inbox++, []) },
    keepAlive: () => uses.keepAlive++,
  }
}

/** For the inner stage of a layer that was given `withEveryMember` and the unknown setting: what has not reached it. */
export async function missingFrom({ params }: ModelRequest, run: Run | undefined): Promise<string[]> {
  const { key, value } = UNKNOWN_SETTING.content
  const setting = isDeepStrictEqual(params[key], value) ? [] : [`the setting "${key}"`]
  const uses = USES.get(run)
  if (!run || !uses) return [run ? "the run's scope" : 'the run', ...setting]
  // `delegate` and `parallel` begin work on the side, which has its own request and takes no steering.
  if (run.scope?.exchange.outer && !run.gate && !run.inbox) return []
  const before = { ...uses }
  run.gate?.()
  run.keepAlive?.()
  await run.inbox?.take(false)
  const unused = (Object.keys(uses) as (keyof Uses)[]).filter((name) => uses[name] === before[name])
  return [...unused.map((name) => `run.${name}`), ...setting]
}

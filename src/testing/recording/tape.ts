/** The file of a recording: each line is a request and its answer. */
import { closeSync } from 'node:fs'
import { isFrame } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import type { LinesFormat } from '../../storage/json-lines.ts'
import { sortKeys } from '../../frames/json-value.ts'
import type { ToolOutcome } from '../../parts/tool.ts'
import { perScope } from '../resources.ts'
import { explainNearest } from './difference.ts'
import { appendLine, createLines } from '../../storage/line-files.ts'

export interface Exchange {
  type: 'model' | 'tool'
  request: object
  /** Its place among the calls, counted as they began. Lines are written as calls end, and older files have none. */
  began?: number
  /** A model's reply, which has no terminal if it was stopped. */
  frames?: Frame[]
  /** A tool's. */
  outcome?: ToolOutcome
  /** In a replay that goes live: whether it is at or after that point, before it in the same run, or in another run. */
  side?: 'live' | 'needed' | 'earlier'
}

export type Question = Pick<Exchange, 'type' | 'request'>

/** The next answer to a request, and whether there is another after it. Or else why there is none. */
export type Player = (question: Question) => { exchange: Exchange; hasMore: boolean } | { problem: string } | 'live'

export const RECORDING: LinesFormat<Exchange> = {
  name: 'recording',
  version: 1,
  toEntry(entry) {
    const isObject = (value: unknown): boolean => typeof value === 'object' && value !== null && !Array.isArray(value)
    const isModelCall = entry?.type === 'model' && Array.isArray(entry.frames) && entry.frames.every(isSound)
    if (!Number.isInteger(entry?.began ?? 0)) throw new TypeError('its "began" is not a whole number')
    if ((isModelCall || (entry?.type === 'tool' && isObject(entry.outcome))) && isObject(entry.request)) return entry
    throw new TypeError('it is not a model call or a tool call')
  },
}

function isSound(frame: unknown): boolean {
  if (!isFrame(frame)) return false
  return (frame.type !== 'TEXT' && frame.type !== 'REASONING') || typeof frame.content.text === 'string'
}

/** Called when a call begins. Gives the function that records its answer. */
export type Recorder = (question: Question) => (answer: Pick<Exchange, 'frames' | 'outcome'>) => void

/** The file is replaced at the first exchange, so a run that makes none leaves it alone. */
export function createRecorder(path: string): Recorder {
  let isStarted = false
  let calls = 0
  return (question) => {
    const began = ++calls
    return (answer) => {
      const exchange = { ...question, began, ...answer }
      if (isStarted) appendLine(path, exchange)
      else closeSync(createLines(path, RECORDING, exchange))
      isStarted = true
    }
  }
}

const keyOf = ({ type, request }: Question): string => JSON.stringify([type, request], sortKeys)

function byKey(exchanges: Exchange[], key: typeof keyOf): Map<string, Exchange[]> {
  const answers = new Map<string, Exchange[]>()
  for (const exchange of exchanges.toSorted((one, other) => (one.began ?? 0) - (other.began ?? 0))) {
    if (!answers.get(key(exchange))?.push(exchange)) answers.set(key(exchange), [exchange])
  }
  return answers
}

function explain({ type, request }: Question, exchanges: Question[], place: string): string {
  const candidates = exchanges.filter((each) => each.type === type).map((each) => each.request)
  return `This ${type} call is not in ${place}. ${candidates.length > 0 ? explainNearest(candidates, request) : 'It has none at all.'}`
}

export function createPlayer(exchanges: Exchange[], path: string, advice = ''): Player {
  const answers = byKey(exchanges, keyOf)
  const played = perScope(() => new Map<Exchange[], number>())

  return (question) => {
    const list = answers.get(keyOf(question))
    if (!list) return { problem: explain(question, exchanges, path) + advice }
    const index = Math.min(played().get(list) ?? 0, list.length - 1)
    played().set(list, index + 1)
    return { exchange: structuredClone(list[index]!), hasMore: index + 1 < list.length }
  }
}

/**
 * Plays each exchange before the live point once. A fix may change the model, the prompt or the tools, so a model call
 * is matched by its messages alone. One that strays before that point is refused, and neither pays nor runs a tool.
 */
export function createPartialPlayer(exchanges: Exchange[], path: string): Player {
  const loosely = ({ type, request }: Question): Question =>
    type === 'tool' ? { type, request } : { type, request: { messages: (request as { messages: unknown }).messages } }
  const answers = byKey(exchanges, (each) => keyOf(loosely(each)))
  const needed = exchanges.filter(({ type, side }) => type === 'model' && side === 'needed')
  const played = perScope(() => new Set<Exchange>())

  return (question) => {
    const list = answers.get(keyOf(loosely(question)))
    const next = list?.find((each) => !played().has(each))
    if (next) played().add(next)
    if (next && next.side !== 'live') return { exchange: structuredClone(next), hasMore: next !== list!.at(-1) }
    if (list?.at(-1)!.side === 'live' || needed.every((each) => played().has(each))) return 'live'
    const waiting = exchanges.filter((each) => each.side !== 'live' && !played().has(each)).map(loosely)
    return { problem: explain(loosely(question), waiting, `${path} before the call that goes live`) }
  }
}

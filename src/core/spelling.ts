/** Names that are nearly right. */
import { distance } from 'fastest-levenshtein'
import type { Params } from '../frames/params.ts'
import { warn } from '../platform/warn.ts'

type Setting = keyof { [Key in keyof Params as string extends Key ? never : Key]: unknown }

/** Each setting, with its names in other libraries and APIs. */
const SETTINGS: Record<Setting, string[]> = {
  system: ['systemPrompt', 'instructions'],
  systemSuffix: [],
  tools: [],
  toolChoice: [],
  maxTokens: ['maxOutputTokens', 'maxCompletionTokens'],
  temperature: [],
  topP: [],
  topK: [],
  seed: [],
  presencePenalty: [],
  frequencyPenalty: [],
  parallelToolCalls: [],
  serviceTier: [],
  cacheKey: ['promptCacheKey'],
  cacheTtl: [],
  cacheBreakpoints: [],
  logprobs: ['topLogprobs'],
  stopSequences: ['stop'],
  reasoning: ['reasoningEffort', 'thinking'],
  outputSchema: ['responseFormat'],
  providerOptions: [],
  maxIterations: ['maxSteps', 'maxTurns'],
  session: ['sessionId'],
  sessionTurn: [],
  compact: [],
  metadata: [],
  label: [],
  pending: [],
  decisions: [],
  frames: [],
}

const MAX_REMEMBERED = 1000
const checked = new Set<unknown>(Object.keys(SETTINGS))

const simplify = (name: string): string => name.toLowerCase().replace(/[_-]/g, '')

/** The name that `given` looks like a slip for. A short name must match but for its case, or any word would be near. */
export function likelyMeant(given: string, names: readonly string[]): string | undefined {
  const slips = (name: string): number => distance(simplify(given), simplify(name))
  const allowed = given.length > 7 ? 2 : given.length > 3 ? 1 : 0
  return given.length > 100
    ? undefined
    : names.filter((name) => slips(name) <= allowed).sort((a, b) => slips(a) - slips(b))[0]
}

/** Warns, once for a process, of a setting that no built-in stage reads and that is nearly one which they do. */
export function warnIfMisspelt(key: string): void {
  if (checked.has(key) || typeof key !== 'string' || checked.size > MAX_REMEMBERED) return
  checked.add(key)
  const near = likelyMeant(key, Object.entries(SETTINGS).flat(2))
  const [meant] = Object.entries(SETTINGS).find((names) => names.flat().includes(near!)) ?? []
  if (!meant) return
  warn(`No built-in stage reads the setting ${JSON.stringify(key)}. Did you mean "${meant}"?`, 'SettingWarning')
}

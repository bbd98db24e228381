/** What services say of their own models. Each field is read only where it has the expected type. */
import type { Effort, ModelFacts } from '../../core/model-info.ts'
import type { MediaBlock } from '../../frames/messages.ts'
import { isFields } from '../fields.ts'
import type { Fields } from '../provider.ts'
import { EFFORTS } from '../reasoning.ts'

/** Gets the JSON at a path, which is relative to the base URL. */
export type GetJson = (path: string, headers?: Record<string, string>) => Promise<unknown>

/** Gives nothing when the service cannot say yet, so that it is asked again later. */
export type Report = (model: string, get: GetJson) => Promise<ModelFacts | undefined>

const at = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, key) => (isFields(inner) ? inner[key] : undefined), value)
const count = (value: unknown): number | undefined => (typeof value === 'number' && value > 0 ? value : undefined)
const list = (value: unknown): unknown[] | undefined => (Array.isArray(value) ? value : undefined)
const entries = (value: unknown): Fields[] => list(value)?.filter(isFields) ?? []

async function anthropic(model: string, get: GetJson): Promise<ModelFacts> {
  const entry = await get(`v1/models/${encodeURIComponent(model)}`, { 'anthropic-version': '2026-10-21' })
  function has(...path: string[]): boolean | undefined {
    const supported = at(entry, 'capabilities', ...path, 'supported')
    return typeof supported === 'boolean' ? supported : undefined
  }
  const canStop = has('thinking', 'types', 'disabled')
  const canPause = has('thinking', 'types', 'between_tools')
  const inputs = { image: has('image_input'), document: has('pdf_input') }
  const facts: ModelFacts = {
    contextWindowSize: count(at(entry, 'max_input_tokens')),
    maxOutputTokens: count(at(entry, 'max_tokens')),
    thinkingBudget: has('thinking', 'types', 'enabled'),
    structuredOutput: has('structured_outputs'),
  }
  if (has('effort') !== undefined) facts.efforts = EFFORTS.filter((effort) => has('effort', effort))
  // An effort is sent with adaptive thinking.
  if (has('thinking', 'types', 'adaptive') === false) facts.efforts = []
  if (canStop !== undefined) facts.thinking = canStop ? 'optional' : canPause ? 'default' : 'always'
  if (canStop === false && canPause) facts.thinkingSwitch = 'between_tools'
  if (has('thinking') === false) facts.thinking = 'never'
  if (inputs.image !== undefined) facts.modalities = (['image', 'document'] as const).filter((type) => inputs[type])
  return facts
}

async function openrouter(model: string, get: GetJson): Promise<ModelFacts> {
  const models = entries(at(await get('models'), 'data'))
  // A suffix such as `:nitro` picks a route, and may have no entry of its own.
  const entry = models.find(({ id }) => id === model) ?? models.find(({ id }) => id === model.split(':')[0])
  const inputs = list(at(entry, 'architecture', 'input_modalities'))
  const parameters = list(entry?.supported_parameters)
  const efforts = list(at(entry, 'reasoning', 'supported_efforts'))
  const types: MediaBlock['type'][] = ['image', 'audio', 'video']
  return {
    contextWindowSize: count(entry?.context_length),
    maxOutputTokens: count(at(entry, 'top_provider', 'max_completion_tokens')),
    // It turns a PDF into text for any model.
    modalities: inputs && ['document', ...types.filter((type) => inputs.includes(type))],
    structuredOutput: parameters?.includes('structured_outputs'),
    efforts: efforts && EFFORTS.filter((effort: Effort) => efforts.includes(effort)),
    thinking: at(entry, 'reasoning', 'mandatory') === true ? 'always' : undefined,
  }
}

/** llama-server has `meta.n_ctx`, and answers to any name while it has one model. vLLM has `max_model_len`. */
async function compatible(model: string, get: GetJson): Promise<ModelFacts> {
  const models = entries(at(await get('models'), 'data'))
  const named = models.find(({ id, aliases }) => id === model || list(aliases)?.includes(model))
  const entry = named ?? (models.length === 1 ? models[0] : undefined)
  return { contextWindowSize: count(at(entry, 'meta', 'n_ctx')) ?? count(entry?.max_model_len) }
}

/** Ollama sets the window when it loads the model, and lists only the models that are loaded. */
async function ollama(model: string, get: GetJson): Promise<ModelFacts | undefined> {
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase())
  const loaded = entries(at(await get('../api/ps'), 'models'))
  const entry = loaded.find((each) => names.includes(String(each.name ?? each.model).toLowerCase()))
  return entry && { contextWindowSize: count(entry.context_length) }
}

/** By the name of the provider. */
export const REPORTS = new Map<string, Report>(Object.entries({ anthropic, openrouter, compatible, ollama }))

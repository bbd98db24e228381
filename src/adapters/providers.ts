/** The built-in providers: where each is, and how it writes a request. What its models take is in facts/table.ts. */
import type { ModelFacts } from '../core/model-info.ts'
import { environmentVariable } from '../platform/node.ts'
import type { Fields, MediaRule, Provider, ReasoningSetting } from './provider.ts'
import { effortOf, openaiEffort } from './reasoning.ts'

export const IMAGES: MediaRule = { types: /^image\/(png|jpeg|gif|webp)$/, url: true }
export const PDF: MediaRule = { types: /^application\/pdf$/ }
export const AUDIO: MediaRule = { types: /^audio\/(wav|x-wav|mpeg|mp3)$/ }

const PENALTIES = ['presencePenalty', 'frequencyPenalty'] as const
const CACHING = ['cacheKey', 'cacheTtl', 'cacheBreakpoints'] as const

/** Qwen's switch is `enable_thinking`: beside the messages at Alibaba, in the chat template everywhere else. */
export function chatReasoning(setting: ReasoningSetting, _model: string, facts: ModelFacts = {}): Fields {
  if (facts.thinkingSwitch !== 'enable_thinking') return { reasoning_effort: openaiEffort(setting, facts) }
  const toggle = { enable_thinking: setting !== false }
  return { ...toggle, chat_template_kwargs: toggle, thinking_budget: setting ? setting.budgetTokens : undefined }
}

function editMessages(body: Fields, edit: (message: Fields, before: Fields | undefined) => Fields | Fields[]): Fields {
  const messages = body.messages as Fields[] | undefined
  return { ...body, messages: messages?.flatMap((message, at) => edit(message, messages[at - 1])) }
}

const anthropic: Provider = {
  name: 'anthropic',
  protocol: 'anthropic',
  baseURL: 'https://api.anthropic.com',
  baseURLEnv: 'ANTHROPIC_BASE_URL',
  apiKeyEnv: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
}

const openai: Provider = {
  name: 'openai',
  protocol: 'responses',
  proxyProtocol: 'chat',
  baseURL: 'https://api.openai.com/v1',
  baseURLEnv: 'OPENAI_BASE_URL',
  apiKeyEnv: ['OPENAI_API_KEY'],
  lacks: ['topK'],
}

/** What Gemini takes in place of a signature on a call that it did not make. */
export const NO_SIGNATURE = 'skip_thought_signature_validator'
const UNSIGNED = { extra_content: { google: { thought_signature: NO_SIGNATURE } } }

const google: Provider = {
  name: 'google',
  protocol: 'chat',
  baseURL: 'https://generativelanguage.googleapis.com/v1beta/openai',
  apiKeyEnv: ['GEMINI_API_KEY', 'GOOGLE_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'],
  media: { image: { types: /^image\/(png|jpeg|webp|heic|heif)$/, url: true }, audio: AUDIO },
  lacks: ['topK', 'seed', ...PENALTIES, 'parallelToolCalls', ...CACHING, 'logprobs', 'strict', 'native'],
  reasoningOnlyInTotal: true,
  reasoning(setting) {
    if (!setting || setting.budgetTokens === undefined) return { reasoning_effort: openaiEffort(setting, {}) }
    return { extra_body: { google: { thinking_config: { thinking_budget: setting.budgetTokens } } } }
  },
  editBody: (body) =>
    editMessages(body, (message) => {
      const calls = message.tool_calls as Fields[] | undefined
      return calls ? { ...message, tool_calls: calls.with(0, { ...UNSIGNED, ...calls[0] }) } : message
    }),
}

export const geminiApi: Provider = {
  name: 'gemini',
  protocol: 'gemini',
  baseURL: 'https://generativelanguage.googleapis.com/v1beta',
  baseURLEnv: 'GOOGLE_GEMINI_BASE_URL',
  apiKeyEnv: google.apiKeyEnv,
  lacks: [...PENALTIES, 'logprobs'],
}

/** Its URL names a project and a region, and its token expires, so the caller gives both. */
export const vertex: Provider = { name: 'vertex', protocol: 'gemini', lacks: ['serviceTier'] }

const deepseek: Provider = {
  name: 'deepseek',
  protocol: 'chat',
  baseURL: 'https://api.deepseek.com',
  apiKeyEnv: ['DEEPSEEK_API_KEY'],
  media: {},
  lacks: ['topK', 'seed', 'parallelToolCalls', 'serviceTier', ...CACHING, 'strict', 'native'],
  maxTokensField: 'max_tokens',
  reasoning: (setting) =>
    setting ? { thinking: { type: 'enabled' }, reasoning_effort: setting.effort } : { thinking: { type: 'disabled' } },
  // While thinking, it refuses a call that has no reasoning beside it.
  editBody: (body) =>
    editMessages(body, (message) => (message.tool_calls ? { reasoning_content: '', ...message } : message)),
}

const openrouter: Provider = {
  name: 'openrouter',
  protocol: 'chat',
  baseURL: 'https://openrouter.ai/api/v1',
  apiKeyEnv: ['OPENROUTER_API_KEY'],
  media: {
    image: IMAGES,
    document: { ...PDF, url: true },
    audio: { types: /^audio\// },
    video: { types: /^video\//, url: true },
  },
  maxTokensField: 'max_tokens',
  cacheMarks: true,
  reasoning(setting) {
    if (!setting) return { reasoning: { enabled: false } }
    return { reasoning: setting.budgetTokens ? { max_tokens: setting.budgetTokens } : { effort: effortOf(setting) } }
  },
}

const groq: Provider = {
  name: 'groq',
  protocol: 'chat',
  baseURL: 'https://api.groq.com/openai/v1',
  apiKeyEnv: ['GROQ_API_KEY'],
  lacks: ['topK', ...PENALTIES, ...CACHING, 'logprobs', 'native'],
  media: { image: IMAGES },
  reasoning: (setting, _, facts = {}) => ({ reasoning_effort: openaiEffort(setting, facts) ?? 'default' }),
}

const mistral: Provider = {
  name: 'mistral',
  protocol: 'chat',
  baseURL: 'https://api.mistral.ai/v1',
  apiKeyEnv: ['MISTRAL_API_KEY'],
  lacks: ['topK', 'serviceTier', 'cacheTtl', 'logprobs', 'native'],
  media: { image: IMAGES },
  callIds: /^[a-zA-Z0-9]{9}$/,
  maxTokensField: 'max_tokens',
  reasoning: (setting) => ({ reasoning_effort: setting ? 'high' : 'none' }),
  // It reports usage unasked, and refuses a user message straight after a tool result.
  editBody: (body) =>
    editMessages({ ...body, stream_options: undefined, seed: undefined, random_seed: body.seed }, (message, before) =>
      message.role === 'user' && before?.role === 'tool' ? [{ role: 'assistant', content: 'OK.' }, message] : message,
    ),
}

const xai: Provider = {
  name: 'xai',
  protocol: 'chat',
  baseURL: 'https://api.x.ai/v1',
  apiKeyEnv: ['XAI_API_KEY'],
  lacks: ['topK', ...PENALTIES, 'serviceTier', ...CACHING, 'native'],
  media: { image: { types: /^image\/(png|jpeg|webp)$/, url: true } },
}

const ollama: Provider = {
  name: 'ollama',
  protocol: 'chat',
  // Ollama's own variable is a host, with or without a scheme and a port.
  get baseURL() {
    const host =
      environmentVariable('OLLAMA_HOST')
        ?.trim()
        .replace(/\/(v1\/?)?$/, '') || 'localhost'
    return host.includes('://') ? `${host}/v1` : `http://${host}${/:\d+$/.test(host) ? '' : ':11434'}/v1`
  },
  baseURLEnv: 'OLLAMA_BASE_URL',
  apiKeyEnv: ['OLLAMA_API_KEY'],
  lacks: ['topK', 'parallelToolCalls', 'serviceTier', ...CACHING, 'strict', 'native'],
  keyless: true,
  media: { image: { types: /^image\/(png|jpeg|webp)$/ } },
  maxTokensField: 'max_tokens',
  reasoning: (setting, _, facts = {}) => ({ reasoning_effort: openaiEffort(setting, facts) }),
}

/** Any other server that speaks Chat Completions. */
const compatible: Provider = {
  name: 'compatible',
  protocol: 'chat',
  baseURLEnv: 'COMPATIBLE_BASE_URL',
  apiKeyEnv: ['COMPATIBLE_API_KEY'],
  lacks: ['native'],
  keyless: true,
  media: { image: IMAGES, document: PDF, audio: AUDIO, video: { types: /^video\//, url: true } },
  maxTokensField: 'max_tokens',
}

export const providers = new Map<string, Provider>(
  [anthropic, openai, google, geminiApi, vertex, deepseek, openrouter, groq, mistral, xai, ollama, compatible].map(
    (each) => [each.name, each],
  ),
)

/** What is known of models without asking. No other file knows a model by its name. */
import type { Effort, ModelFacts } from '../../core/model-info.ts'

/** The providers that a row is about, or a pattern for the model's name, or both. */
type Subject = { at?: string[]; name?: RegExp }

const THREE: Effort[] = ['low', 'medium', 'high']
const FOUR: Effort[] = [...THREE, 'xhigh']
const FIVE: Effort[] = [...FOUR, 'max']

/** Every row that matches counts, and a later row goes over an earlier one. */
const TABLE: [Subject, ModelFacts][] = [
  [
    { at: ['ollama', 'compatible'] },
    {
      local: true,
      schemas: 'grammar',
      namedToolChoice: false,
      outputSchemaExcludesTools: true,
      outputSchemaHidden: true,
    },
  ],
  [{ at: ['ollama'] }, { cutsPrompt: true, efforts: THREE }],
  [{ at: ['groq'] }, { outputSchemaExcludesTools: true, efforts: THREE }],
  [{ at: ['google'] }, { efforts: ['minimal', ...THREE], thinking: 'always' }],
  [{ at: ['mistral'] }, { efforts: ['high'] }],
  [{ at: ['deepseek'] }, { structuredOutput: false, forcedToolChoice: 'without_thinking' }],
  [{ at: ['deepseek'], name: /^deepseek-(v4|reasoner)/ }, { thinking: 'default' }],
  [{ at: ['deepseek'], name: /^deepseek-(v4|flash)/ }, { contextWindowSize: 1_000_000 }],

  // The newest rules of Claude stand for a model that is newer than this table.
  [
    { name: /^claude-/ },
    {
      thinking: 'always',
      efforts: FIVE,
      thinkingBudget: false,
      boundThinking: true,
      forcedToolChoice: false,
      temperature: false,
      prefill: false,
      modalities: ['image', 'document'],
      schemas: 'plain_names',
    },
  ],
  [{ name: /^claude-[a-z]+-(4-[678]|5)\b/ }, { contextWindowSize: 1_000_000, maxOutputTokens: 128_000 }],
  [{ name: /^claude-sonnet-5-5\b/ }, { thinking: 'default', thinkingSwitch: 'between_tools' }],
  [{ name: /^claude-haiku-5-5\b/ }, { thinking: 'default', forcedToolChoice: true }],
  [{ name: /^claude-[a-z]+-5(?!-\d\b)/ }, { boundThinking: false, forcedToolChoice: true }],
  [{ name: /^claude-(opus|sonnet)-5(?!-\d\b)/ }, { thinking: 'default' }],
  [
    { name: /^claude-([a-z]+-4|3)\b/ },
    { thinking: 'optional', boundThinking: false, forcedToolChoice: 'without_thinking' },
  ],
  [{ name: /^claude-([a-z]+-4(?!-[78]\b)|3)\b/ }, { thinkingBudget: true, temperature: 'without_thinking' }],
  [{ name: /^claude-[a-z]+-4-6\b/ }, { efforts: [...THREE, 'max'] }],
  [
    { name: /^claude-([a-z]+-4(?!-[678]\b)|3)\b/ },
    { contextWindowSize: 200_000, maxOutputTokens: 64_000, efforts: [], prefill: true },
  ],
  [{ name: /^claude-opus-4(?!-[5-8]\b)/ }, { maxOutputTokens: 32_000 }],
  [{ name: /^claude-([a-z]+-4(?!-[15-8]\b)|3)\b/ }, { structuredOutput: false }],
  [{ name: /^claude-3-(?!7)/ }, { thinking: 'never', maxOutputTokens: 4096 }],
  [{ name: /^claude-3-5/ }, { maxOutputTokens: 8192 }],
  [{ at: ['anthropic'], name: /^claude-[a-z]+-(4-[5-9]\b|[5-9])/ }, { toolSearch: true }],

  [{ name: /^(gpt-[34]|chatgpt-)/ }, { thinking: 'never' }],
  [{ name: /^gpt-(3-5|4)(-|$)/ }, { maxOutputTokens: 4096, structuredOutput: false }],
  [{ name: /^gpt-4o/ }, { contextWindowSize: 128_000, maxOutputTokens: 16_384 }],
  [{ name: /^gpt-4-1\b/ }, { contextWindowSize: 1_047_576, maxOutputTokens: 32_768, structuredOutput: true }],
  [{ name: /^gpt-(4o-(mini-)?)?audio/ }, { thinking: 'never', modalities: ['audio'], structuredOutput: false }],
  [{ name: /^o\d\b/ }, { thinking: 'always', efforts: THREE, temperature: false }],
  [{ name: /^o[34]\b/ }, { contextWindowSize: 200_000, maxOutputTokens: 100_000 }],
  [{ name: /^gpt-oss/ }, { thinking: 'always', efforts: THREE }],
  [{ name: /^gpt-[5-9]/ }, { thinking: 'always', efforts: FIVE, temperature: 'without_thinking' }],
  [{ name: /^gpt-[56]/ }, { maxOutputTokens: 128_000 }],
  [{ name: /^gpt-5(?!-\d\b)/ }, { efforts: ['minimal', ...THREE] }],
  [{ name: /^gpt-5-[1-4]\b/ }, { thinking: 'optional', efforts: FOUR }],
  [{ name: /^gpt-5-1\b(?!-codex-max)/ }, { efforts: THREE }],
  [{ name: /^gpt-5-5\b/ }, { efforts: FOUR }],
  [{ name: /^gpt-(5-[5-9]\b|6-(sol|luna|1-terra))/ }, { thinking: 'default' }],
  [{ at: ['openai', 'compatible'], name: /^gpt-(5-[6-9]\b|[6-9]|5.*-(codex|pro)\b)/ }, { protocol: 'responses' }],
  [{ name: /^gpt-5.*-(codex|pro)\b/ }, { thinking: 'always' }],
  [{ name: /^gpt-5-(\d-)?pro\b/ }, { efforts: ['medium', 'high', 'xhigh'] }],
  [{ name: /^gpt-5-pro\b/ }, { efforts: ['high'] }],
  [{ name: /^gpt-5(-[12])?(-mini|-nano|-codex|-pro)?(-\d{4}|$)/ }, { contextWindowSize: 400_000 }],
  [{ name: /^gpt-(5-[4-6]\b|6)/ }, { contextWindowSize: 1_050_000 }],
  [{ name: /^gpt-5-(3-codex$|4-(mini|nano)|6-cyber)/ }, { contextWindowSize: 400_000 }],
  [{ name: /^gpt-5-(\d-)?chat/ }, { contextWindowSize: 128_000, maxOutputTokens: 16_384, efforts: ['medium'] }],
  [{ name: /^gpt-5-chat/ }, { thinking: 'never' }],
  [{ at: ['openai'], name: /^gpt-(5-[4-9]\b|[6-9])(?!.*(nano|chat))/ }, { toolSearch: true }],
  [{ at: ['openai'], name: /^gpt-(5-[6-9]\b|[6-9])/ }, { cacheBreakpoints: true }],

  [
    { name: /^gemini-([23][\d-]*(pro|flash)(?!.*(image|tts|audio))|4-|.*-latest$)/ },
    { contextWindowSize: 1_048_576, maxOutputTokens: 65_536 },
  ],
  [{ name: /^gemini-4-(argon|carbon)/ }, { maxOutputTokens: 32_768 }],
  [{ name: /^gemini-/ }, { schemas: 'inline' }],
  [
    { name: /^gemini-([3-9]|(pro|flash|flash-lite)-latest)/ },
    { thinking: 'always', efforts: ['minimal', ...THREE], signedCalls: true },
  ],
  [{ name: /^gemini-2/ }, { outputSchemaExcludesTools: true, hostedExcludesTools: true, efforts: THREE }],
  // In Gemini's own protocol they take a budget and no level.
  [
    { at: ['gemini', 'vertex'], name: /^gemini-2/ },
    { efforts: [], thinkingBudget: true },
  ],
  [{ name: /^gemini-2-5-pro/ }, { thinking: 'always' }],
  [{ name: /^gemini-2-5-flash/ }, { thinking: 'default' }],
  [{ name: /^gemini-2-5-flash-lite/ }, { thinking: 'optional' }],
  [{ name: /^gemini-2-5-flash-image/ }, { thinking: 'never' }],
  [{ name: /^gemini-2-0/ }, { thinking: 'never', maxOutputTokens: 8192 }],
  [{ name: /^gemini-(3[\d-]*pro|3-[7-9]-flash(?!-lite)|[4-9]|(pro|flash)-latest)/ }, { efforts: THREE }],
  [{ name: /^(gemini-3-1-flash-image|gemma-4)/, at: ['google', 'gemini', 'vertex'] }, { efforts: ['minimal', 'high'] }],

  [{ name: /qwen/ }, { thinkingSwitch: 'enable_thinking' }],
  [{ at: ['groq'], name: /qwen/ }, { efforts: [] }],
]

export function factsFromTable(provider: string, model: string): ModelFacts {
  const plain = plainName(model)
  const rows = TABLE.filter(([{ at, name }]) => (at?.includes(provider) ?? true) && (name?.test(plain) ?? true))
  return Object.assign({}, ...rows.map(([, facts]) => facts)) as ModelFacts
}

/** A name without what gateways and clouds add to it, and with dashes for dots: `claude-sonnet-4-5`, `gpt-5-1`. */
function plainName(model: string): string {
  return model
    .toLowerCase()
    .replace(/^(.*\/|ft:|(\w+\.)?(anthropic|openai)\.)/, '')
    .replaceAll('.', '-')
}

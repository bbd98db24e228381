/** Options and settings as the fields of `session.update`, in each provider's form. */
import { systemBlocks, type Params } from 'it-harness'
import type { AudioFormat, Config, RealtimeProvider } from './options.ts'

export type SessionFields = Record<string, unknown>

const TRANSCRIBERS: Record<RealtimeProvider, string> = {
  openai: 'gpt-realtime-whisper',
  azure: 'gpt-4o-transcribe',
  'azure-voice-live': 'whisper-1',
  xai: 'grok-transcribe',
}

const BETA_FORMATS: Record<AudioFormat, string> = {
  'audio/pcm': 'pcm16',
  'audio/pcmu': 'g711_ulaw',
  'audio/pcma': 'g711_alaw',
}

const hasCurrentForm = ({ provider }: Config): boolean => provider === 'openai' || provider === 'azure'

/** The fields that every update must have. */
export function requiredFields(config: Config): SessionFields {
  return hasCurrentForm(config) ? { type: 'realtime' } : {}
}

/** With `isLayered` the server leaves it to us to begin a response, so that a guard or a budget can refuse one. */
export function soundFields(config: Config, isLayered: boolean): SessionFields {
  const { provider, voice, output = 'audio', turnDetection } = config
  const detection = turnDetection !== false && {
    type: 'server_vad',
    create_response: true,
    interrupt_response: true,
    ...turnDetection,
  }
  const turn_detection = detection ? { ...detection, ...(isLayered && { create_response: false }) } : null
  const transcription =
    config.transcription === false ? null : { model: TRANSCRIBERS[provider], ...config.transcription }
  const format = { type: config.format, ...(config.format === 'audio/pcm' && { rate: 24_000 }) }
  if (hasCurrentForm(config)) {
    return {
      output_modalities: [output],
      audio: { input: { format, turn_detection, transcription }, output: { format, voice } },
    }
  }
  if (provider === 'xai')
    return { voice, turn_detection, audio: { input: { format, transcription }, output: { format } } }
  return {
    modalities: output === 'text' ? ['text'] : ['text', 'audio'],
    voice: typeof voice === 'string' ? { type: 'openai', name: voice } : voice,
    input_audio_format: BETA_FORMATS[config.format],
    output_audio_format: BETA_FORMATS[config.format],
    turn_detection,
    input_audio_transcription: transcription,
  }
}

/** A setting that is absent has the value that clears it. */
export function settingFields(config: Config, params: Params): SessionFields {
  const { system, systemSuffix, tools = [], toolChoice = 'auto', maxTokens = 'inf', reasoning } = params
  const blocks = [...systemBlocks(system), ...systemBlocks(systemSuffix)]
  const effort = reasoning ? reasoning.effort : undefined
  return {
    instructions: blocks.map(({ text }) => text).join('\n\n'),
    tools: tools.map(({ name, description, inputSchema }) => ({
      type: 'function',
      name,
      description,
      parameters: inputSchema,
    })),
    tool_choice: typeof toolChoice === 'string' ? toolChoice : { type: 'function', name: toolChoice.name },
    ...(hasCurrentForm(config)
      ? { max_output_tokens: maxTokens, parallel_tool_calls: params.parallelToolCalls, reasoning: effort && { effort } }
      : { max_response_output_tokens: maxTokens, temperature: params.temperature }),
    ...params.providerOptions?.[config.provider],
  }
}

/** Only changes are sent, since a service refuses some fields, such as the voice, once it has spoken. */
export function changedFields(before: SessionFields, after: SessionFields): SessionFields | undefined {
  const changes = Object.entries(after).filter(
    ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(before[name]),
  )
  return changes.length > 0 ? Object.fromEntries(changes) : undefined
}

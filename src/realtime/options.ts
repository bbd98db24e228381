/** The options of a realtime connection, and where they lead. Mistakes throw here. */
import { systemClock, type Clock } from 'it-harness'

/** `azure` is Azure OpenAI, and `azure-voice-live` is Azure's Voice Live. */
export type RealtimeProvider = 'openai' | 'azure' | 'azure-voice-live' | 'xai'

/** 16-bit little-endian mono at 24 kHz, or G.711 at 8 kHz in its μ-law and A-law forms. */
export type AudioFormat = 'audio/pcm' | 'audio/pcmu' | 'audio/pcma'

export interface RealtimeOptions<Context = unknown> {
  model: string
  /** By default the provider's variable, such as `OPENAI_API_KEY`, which goes to that provider's own hosts alone. */
  apiKey?: string
  /** What comes before `/realtime`, as `https:`, `http:`, `wss:` or `ws:`. Its query is kept. */
  baseURL?: string
  /** Whose form of the protocol to speak. By default the host decides, and any other host gets OpenAI's. */
  provider?: RealtimeProvider
  headers?: Record<string, string>
  /** A name, or the provider's own description of a voice. */
  voice?: string | Record<string, unknown>
  /** `'audio'` by default. */
  output?: 'audio' | 'text'
  /** For both directions: `'audio/pcm'` by default. */
  format?: AudioFormat
  /** The protocol's `turn_detection`: `{ type: 'server_vad' }` by default. With `false`, only an END closes a turn. */
  turnDetection?:
    false | { type?: string; create_response?: boolean; interrupt_response?: boolean; [field: string]: unknown }
  /** The protocol's `transcription` of the user's speech. Each provider has a default model. */
  transcription?: false | { model?: string; language?: string; [field: string]: unknown }
  /** How long a turn waits for the user's words: 2 seconds by default, and 10 once a layer is in use. */
  transcriptTimeoutMs?: number
  /** What may wait in each direction before the sender is held back: 4 MiB by default. */
  maxBufferedBytes?: number
  /** Your own object, for the tools and layers of each turn. */
  context?: Context
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface Config extends RealtimeOptions {
  provider: RealtimeProvider
  url: URL
  headers: Record<string, string>
  /** What no error may show. */
  secrets: string[]
  format: AudioFormat
  maxBufferedBytes: number
  clock: Clock
}

const PROVIDERS: Record<RealtimeProvider, { hosts: RegExp; keyEnv: string; baseURL?: string }> = {
  openai: { hosts: /(^|\.)api\.openai\.com$/, keyEnv: 'OPENAI_API_KEY', baseURL: 'https://api.openai.com/v1' },
  azure: { hosts: /\.openai\.azure\.com$/, keyEnv: 'AZURE_OPENAI_API_KEY' },
  'azure-voice-live': { hosts: /\.(services\.ai|cognitiveservices)\.azure\.com$/, keyEnv: 'AZURE_VOICELIVE_API_KEY' },
  xai: { hosts: /(^|\.)api\.x\.ai$/, keyEnv: 'XAI_API_KEY', baseURL: 'https://api.x.ai/v1' },
}

export const BYTES_PER_MS: Record<AudioFormat, number> = { 'audio/pcm': 48, 'audio/pcmu': 8, 'audio/pcma': 8 }

/** The format that a media type names, if it is one of the protocol's. */
export function formatOf(mediaType: unknown): AudioFormat | undefined {
  const [, type, rate] = /^(audio\/pcm[ua]?)(?:; ?rate=(\d+))?$/.exec(String(mediaType).toLowerCase()) ?? []
  const ownRate = type === 'audio/pcm' ? '24000' : '8000'
  return (rate ?? ownRate) === ownRate ? (type as AudioFormat | undefined) : undefined
}

function check(isValid: unknown, problem: string): asserts isValid {
  if (!isValid) throw new TypeError(`openaiRealtime: ${problem}`)
}

export function resolveOptions(options: RealtimeOptions): Config {
  check(typeof options?.model === 'string' && options.model !== '', 'model must be the name of a model')
  const { format = 'audio/pcm', output = 'audio', maxBufferedBytes = 4 * 2 ** 20, clock = systemClock } = options
  check(Object.hasOwn(BYTES_PER_MS, format), `format must be one of ${Object.keys(BYTES_PER_MS).join(', ')}`)
  check(output === 'audio' || output === 'text', "output must be 'audio' or 'text'")
  check(maxBufferedBytes > 0, 'maxBufferedBytes must be more than 0')
  check((options.transcriptTimeoutMs ?? 0) >= 0, 'transcriptTimeoutMs must be 0 or more')
  const names = Object.keys(PROVIDERS) as RealtimeProvider[]
  check(names.includes(options.provider ?? 'openai'), `provider must be one of ${names.join(', ')}`)

  const url = socketURL(options.baseURL ?? PROVIDERS[options.provider ?? 'openai'].baseURL, options.model)
  const owner = names.find((name) => PROVIDERS[name].hosts.test(url.hostname))
  // An Azure AI resource serves both of Azure's protocols, under different paths.
  const provider = options.provider ?? (owner && url.pathname.startsWith('/openai/') ? 'azure' : owner) ?? 'openai'
  const { keyEnv } = PROVIDERS[provider]
  const isAzure = provider.startsWith('azure')
  const isOwnHost = url.protocol === 'wss:' && (owner === provider || (isAzure && owner?.startsWith('azure')))
  const key = options.apiKey?.trim() || (isOwnHost ? process.env[keyEnv]?.trim() : undefined)
  check(key || !isOwnHost || options.headers, `there is no API key: set ${keyEnv}, or pass apiKey`)
  check(!/[^ -~]/.test(key ?? ''), 'the API key has a line break or another character that no key has')

  const authorization: Record<string, string> = isAzure ? { 'api-key': key! } : { authorization: `Bearer ${key}` }
  const headers = { ...(key && authorization), ...options.headers }
  const secrets = Object.values(headers).map((value) => value.replace(/^Bearer /, ''))
  return { ...options, provider, url, headers, secrets, format, maxBufferedBytes, clock }
}

function socketURL(base: string | undefined, model: string): URL {
  check(base && /^(http|ws)s?:\/\//i.test(base) && URL.canParse(base), 'baseURL must be an http, https, ws or wss URL')
  const url = new URL(base)
  const hasKey = [...url.searchParams.keys()].some((name) => /key|token|secret|authorization/i.test(name))
  check(!hasKey && !url.username && !url.password, 'a key does not belong in baseURL. Pass apiKey or headers')
  url.protocol = url.protocol.replace('http', 'ws')
  url.pathname = `${url.pathname.replace(/(\/realtime)?\/?$/, '')}/realtime`
  url.hash = ''
  url.searchParams.set('model', model)
  return url
}

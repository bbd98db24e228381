import type { Stage } from '../../core/types.ts'
import { describeError } from '../../frames/errors.ts'
import { resolveEndpoint, type Endpoint } from '../endpoint.ts'
import { failure, providerError } from '../errors.ts'
import { httpModel, keepErrorBodies } from '../http.ts'
import type { MediaRule, ModelOptions } from '../provider.ts'
import { geminiApi, vertex } from '../providers.ts'
import { toBody } from './request.ts'
import { readChunks } from './response.ts'

export interface GeminiOptions extends ModelOptions {
  /** Speaks to Vertex AI in place of the Gemini API. `location` is `global` by default. */
  vertex?: { project: string; location?: string }
  /** An OAuth access token, as Vertex needs. A function is called before each request, so it can renew one. */
  token?: string | (() => string | Promise<string>)
}

const taking = (types: RegExp): MediaRule => ({ types, url: true, fileId: true })

const rules = {
  media: {
    image: taking(/^image\/(png|jpeg|webp|heic|heif)$/),
    document: taking(/^application\/pdf$/),
    audio: taking(/^audio\//),
    video: taking(/^video\//),
  },
  callIds: /^[\w-]{1,64}$/,
}

/**
 * A model behind Google's Gemini API, or behind Vertex AI. The key is read from `GEMINI_API_KEY` by default.
 *
 * @example
 * gemini({ model: 'gemini-3.8-flash' })
 * gemini({ model: 'gemini-3.8-flash', vertex: { project: 'mine' }, token: () => auth.getAccessToken() })
 */
export function gemini(options: GeminiOptions): Stage {
  if (options?.vertex && !(options.token ?? options.apiKey ?? options.headers)) {
    throw new TypeError('gemini: Vertex needs a token, as a string or as a function that gives one')
  }
  const baseURL = options?.baseURL ?? (options?.vertex && vertexURL(options.vertex))
  const isVertex =
    options?.vertex !== undefined || /^https:\/\/([\w-]+-)?aiplatform\.googleapis\.com\//.test(baseURL ?? '')
  const home = isVertex ? vertex : { ...geminiApi, keyless: options?.token !== undefined }
  return geminiAt(resolveEndpoint({ ...options, baseURL }, home), options)
}

function vertexURL({ project, location = 'global' }: NonNullable<GeminiOptions['vertex']>): string {
  if (typeof project !== 'string' || !/^[\w.:-]+$/.test(project) || !/^[a-z\d-]+$/.test(location)) {
    throw new TypeError("gemini: vertex needs the id of a project, and a location such as 'us-central1' or 'global'")
  }
  const region = location === 'global' ? '' : `${location}-`
  return `https://${region}aiplatform.googleapis.com/v1/projects/${project}/locations/${location}/publishers/google`
}

export function geminiAt(endpoint: Endpoint, options: GeminiOptions): Stage {
  const url = streamURL(endpoint.baseURL, options.model)
  const send = keepErrorBodies(options.fetch)

  return httpModel(endpoint, options, {
    protocol: 'gemini',
    rules,
    // Gemini checks calls against the schemas as they are.
    toStrict: (schema) => schema,
    toBody,
    async post(_, { signal, body }) {
      const token = await readToken(options)
      const headers = new Headers({ 'content-type': 'application/json' })
      if (token) headers.set('authorization', `Bearer ${token}`)
      else if (endpoint.apiKey) headers.set('x-goog-api-key', endpoint.apiKey)
      for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value)
      // A redirect to another host would take the key along, since fetch drops only `authorization`.
      const response = await send(url, { method: 'POST', headers, body, signal, redirect: 'manual' })
      if (response.ok) return response
      const said = await response.text()
      const { error } = JSON.parse((token ? said.replaceAll(token, '[redacted]') : said) || '{}') as { error?: unknown }
      throw providerError(error, response.status, response.headers)
    },
    read: readChunks,
  })
}

async function readToken({ token }: GeminiOptions): Promise<string | undefined> {
  if (token === undefined) return undefined
  let given: unknown
  try {
    given = typeof token === 'function' ? await token() : token
  } catch (thrown) {
    throw failure('auth', `The function that gives the token failed: ${describeError(thrown)}`)
  }
  if (typeof given === 'string' && /^[!-~]+$/.test(given.trim())) return given.trim()
  throw failure('auth', 'The token must be a string of printable characters, with no space')
}

/** A base URL with no path gets the API's version, as in Google's own clients. */
function streamURL(baseURL: string, model: string): string {
  const url = new URL(baseURL)
  const name = model.split('/').map(encodeURIComponent).join('/')
  const resource = /^(models|tunedModels)\//.test(name) ? name : `models/${name}`
  url.pathname = `${url.pathname.replace(/\/$/, '') || '/v1beta'}/${resource}:streamGenerateContent`
  url.searchParams.set('alt', 'sse')
  return url.href
}

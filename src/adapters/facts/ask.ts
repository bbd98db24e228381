import type { ModelOptions } from '../provider.ts'
import type { Ask } from './known.ts'
import { REPORTS } from './reports.ts'

/** How to ask a provider about a model, at the URL and with the `fetch`, key and headers of its calls. */
export function askerFor(
  provider: string,
  baseURL: string,
  apiKey: string | undefined,
  options: ModelOptions,
): Ask | undefined {
  const report = REPORTS.get(provider)
  if (!report) return undefined
  return (signal) =>
    report(options.model, async (path, extra) => {
      const headers = new Headers({ ...extra, ...(apiKey && { authorization: `Bearer ${apiKey}` }) })
      for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value)
      const url = new URL(path, baseURL.replace(/\/?$/, '/')).href
      const response = await (options.fetch ?? fetch)(url, { method: 'GET', headers, signal })
      if (!response.ok) throw new Error(`The service answered with status ${response.status}`)
      return response.json()
    })
}

/** The floor: the global fetch, a split at blank lines, and JSON.parse. */
import { API_KEY, MODELS } from '../task.js'
import * as loops from './hand-written.js'

const PATHS = {
  anthropic: '/v1/messages',
  chat: '/v1/chat/completions',
  responses: '/v1/responses',
  gemini: `/v1beta/models/${MODELS.gemini}:streamGenerateContent?alt=sse`,
}

export function create({ protocol, url, save }) {
  const path = PATHS[protocol]
  const headers = { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' }

  async function stream(body, onEvent) {
    const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) })
    const utf8 = new TextDecoder()
    let rest = ''
    for await (const bytes of response.body) {
      const events = (rest + utf8.decode(bytes, { stream: true })).split('\n\n')
      rest = events.pop()
      for (const event of events) {
        const data = event.slice(event.indexOf('data: ') + 6)
        if (data !== '[DONE]') onEvent(JSON.parse(data))
      }
    }
  }
  return loops[protocol](stream, save)
}

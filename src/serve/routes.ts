import { Hono, type Context } from 'hono'
import { cors } from 'hono/cors'
import { createHarnessErrorFrame } from '../frames/errors.ts'
import { messagesEncoding } from '../wire/messages.ts'
import { openaiError } from '../wire/openai.ts'
import { assertLoopbackHost, type Access } from './access.ts'
import { readAgUiCall } from './ag-ui/route.ts'
import { createCalls } from './calls.ts'
import { servedChats } from './chat/served.ts'
import { errorResponse, isClientError, refuse, toClientError } from './errors.ts'
import { UPGRADED, type Connection } from './listen.ts'
import type { Settled } from './options.ts'
import { readChatCall } from './protocols/chat.ts'
import { readMessagesCall } from './protocols/messages.ts'
import type { ReadCall } from './protocols/protocol.ts'
import { readResponsesCall } from './protocols/responses.ts'
import type { Slots } from './slots.ts'
import { readUICall } from './ui/route.ts'

interface Env {
  Bindings: { connection?: Connection }
  Variables: { client: string | undefined }
}

export function createRoutes(options: Settled, access: Access, slots: Slots): Hono<Env> {
  const { allowedOrigins, showWork, basePath } = options
  const calls = createCalls(options, access, slots)
  const names = Object.keys(options.agents)
  const chats = options.chats && servedChats(options, slots)
  const started = new Date()
  const v1 = `${basePath}/v1`

  function isAnthropic({ req }: Context<Env>): boolean {
    if (req.path.startsWith(`${v1}/messages`)) return true
    return req.path.startsWith(`${v1}/models`) && req.header('anthropic-version') !== undefined
  }

  /** Anthropic's clients read their own fields beside OpenAI's. */
  function describe(c: Context<Env>, id: string): object {
    const model = { id, object: 'model', created: Math.floor(started.getTime() / 1000), owned_by: 'it-harness' }
    return isAnthropic(c) ? { ...model, type: 'model', display_name: id, created_at: started } : model
  }

  function listModels(c: Context<Env>): Response {
    const page = isAnthropic(c) && { has_more: false, first_id: names[0], last_id: names.at(-1) }
    return c.json({ object: 'list', data: names.map((id) => describe(c, id)), ...page })
  }

  function post(read: ReadCall, showWork = false): (c: Context<Env>) => Promise<Response> {
    return (c) => calls.post(c.req.raw, read, { client: c.get('client'), model: c.req.param('model'), showWork })
  }

  /** Where the server keeps no chats, the page sends its whole conversation, and there is only the POST. */
  function frontEnd(protocol: 'ui' | 'ag-ui', read: ReadCall): (c: Context<Env>) => Response | Promise<Response> {
    return (c) => {
      const model = c.req.param('model')!
      const path = new URL(c.req.url).pathname.slice(v1.length).split('/').slice(4).join('/')
      if (!chats) return c.req.method === 'POST' && path === '' ? post(read, showWork)(c) : c.notFound()
      calls.find(model)
      return chats(c.req.raw, { model, protocol, path, client: c.get('client') })
    }
  }

  function connect(c: Context<Env>, model: string): Response {
    calls.find(model)
    const upgrade = c.env.connection?.upgrade ?? refuse(426, 'invalid_request', 'This address takes a WebSocket.')
    calls.connect(upgrade, c.req.query('window') !== undefined, { client: c.get('client'), model, showWork })
    return UPGRADED
  }

  const app = new Hono<Env>({ strict: false })
  if (allowedOrigins.length > 0) {
    const allow = cors({ origin: [...allowedOrigins], exposeHeaders: ['retry-after', 'x-should-retry'] })
    app.use((c, next) => (c.env.connection?.upgrade ? next() : allow(c, next)))
  }
  return app
    .get(`${basePath}/health`, (c) =>
      slots.draining.aborted ? c.json({ status: 'closing' }, 503) : c.json({ status: 'ok' }),
    )
    .use((c, next) => {
      if (!access.hasKeys && c.env.connection) assertLoopbackHost(c.req.header('host'))
      const client = access.identify((header) => c.req.header(header))
      c.set('client', client)
      return next()
    })
    .get(`${v1}/models`, listModels)
    .get(
      `${v1}/models/:model{.+}`,
      (c) => (calls.find(c.req.param('model')), c.json(describe(c, c.req.param('model')))),
    )
    .post(`${v1}/chat/completions`, post(readChatCall))
    .post(`${v1}/responses`, post(readResponsesCall))
    .post(`${v1}/messages`, post(readMessagesCall))
    .all(`${v1}/agents/:model/ui/*`, frontEnd('ui', readUICall))
    .all(`${v1}/agents/:model/ag-ui/*`, frontEnd('ag-ui', readAgUiCall))
    .get(`${v1}/agents/:model/frames`, (c) => connect(c, c.req.param('model')))
    .notFound((c) =>
      refuse(404, 'unknown_url', `There is no ${c.req.method} ${c.req.path.slice(0, 200)}. The API is under ${v1}.`),
    )
    .onError((thrown, c) => {
      const { content } = createHarnessErrorFrame(thrown)
      if (!isClientError(content)) calls.report(content, { client: c.get('client') })
      return errorResponse(toClientError(content), isAnthropic(c) ? messagesEncoding.error : openaiError)
    })
}

import { Hono, type Context } from 'hono'
import { cors } from 'hono/cors'
import type { Stage } from '../core/types.ts'
import { createHarnessErrorFrame } from '../frames/errors.ts'
import type { ErrorContent } from '../frames/types.ts'
import { assertLoopbackHost, type Access } from './access.ts'
import { errorResponse, isClientError, refuse, toClientError } from './errors.ts'
import { name, type Fields } from './fields.ts'
import { createHiddenTurns } from './hidden-turns.ts'
import { readBody, runCall } from './http.ts'
import { UPGRADED, type Connection } from './listen.ts'
import type { Settled } from './options.ts'
import { readAgUiCall } from './protocols/ag-ui.ts'
import { readChatCall } from './protocols/chat.ts'
import type { HttpCall } from './protocols/protocol.ts'
import { readUICall } from './protocols/ui-messages.ts'
import { servedAgent } from './served-agent.ts'
import type { Slots } from './slots.ts'
import { serveSocket } from './socket.ts'

interface Env {
  Bindings: { connection?: Connection }
  Variables: { client: string | undefined }
}

export function createRoutes(options: Settled, access: Access, slots: Slots): Hono<Env> {
  const { allowedOrigins, allowedSettings, maxBodyBytes, showWork, clock } = options
  const agents = new Map(Object.entries(options.agents))
  const restoreTurns = createHiddenTurns(clock)
  const created = Math.floor(Date.now() / 1000)
  const describe = (id: string): object => ({ id, object: 'model', created, owned_by: 'it-harness' })

  function report(error: ErrorContent, context: { model?: string; client?: string }): void {
    // A logger that fails must not fail the request.
    new Promise((resolve) => resolve(options.onError(error, context))).catch(() => {})
  }

  function find(model: string): Stage {
    const problem = `The model ${JSON.stringify(model.slice(0, 200))} does not exist.`
    return agents.get(model) ?? refuse(404, 'model_not_found', problem, { param: 'model' })
  }

  function agentFor(model: string, client: string | undefined, showWork: boolean): Stage {
    const onError = (error: ErrorContent): void => report(error, { model, client })
    return servedAgent(find(model), { model, client, showWork, restoreTurns, onError })
  }

  async function post(c: Context<Env>, read: (body: Fields) => HttpCall, showWork: boolean): Promise<Response> {
    // A web page can send other types anywhere without asking first.
    if (!access.hasKeys && !/^application\/json\b/i.test(c.req.header('content-type') ?? '')) {
      refuse(415, 'invalid_request', 'The content type must be application/json.')
    }
    const release = slots.take()
    let agent: Stage, call: HttpCall
    try {
      const body = await readBody(c.req.raw, maxBodyBytes, slots.stopping)
      agent = agentFor(c.req.param('model') ?? name(body.model, 'model'), c.get('client'), showWork)
      call = read(body)
    } catch (thrown) {
      release()
      throw thrown
    }
    return call.respond(runCall(agent, call, [c.req.raw.signal, slots.stopping], release), options)
  }

  function connect(c: Context<Env>, model: string): Response {
    const client = c.get('client')
    const agent = agentFor(model, client, showWork)
    const upgrade = c.env.connection?.upgrade ?? refuse(426, 'invalid_request', 'This address takes a WebSocket.')
    const release = slots.take()
    const socket = upgrade()
    if (!socket) return (release(), UPGRADED)
    const { draining, stopping } = slots
    const hasWindow = c.req.query('window') !== undefined
    serveSocket(socket, agent, { client, allowedSettings, maxBytes: maxBodyBytes, hasWindow, draining, stopping })
      .catch((thrown: unknown) => {
        report(createHarnessErrorFrame(thrown).content, { model, client })
        socket.terminate()
      })
      .finally(release)
    return UPGRADED
  }

  const app = new Hono<Env>({ strict: false })
  if (allowedOrigins.length > 0) {
    const allow = cors({ origin: [...allowedOrigins], exposeHeaders: ['retry-after', 'x-should-retry'] })
    app.use((c, next) => (c.env.connection?.upgrade ? next() : allow(c, next)))
  }
  return app
    .use((c, next) => {
      if (!access.hasKeys && c.env.connection) assertLoopbackHost(c.req.header('host'))
      const client = access.identify((header) => c.req.header(header))
      c.set('client', client)
      return next()
    })
    .get('/v1/models', (c) => c.json({ object: 'list', data: [...agents.keys()].map(describe) }))
    .get('/v1/models/:model{.+}', (c) => (find(c.req.param('model')), c.json(describe(c.req.param('model')))))
    .post('/v1/chat/completions', (c) => post(c, readChatCall, false))
    .post('/v1/agents/:model/ui', (c) => post(c, readUICall, showWork))
    .post('/v1/agents/:model/ag-ui', (c) => post(c, readAgUiCall, showWork))
    .get('/v1/agents/:model/frames', (c) => connect(c, c.req.param('model')))
    .notFound((c) =>
      refuse(404, 'unknown_url', `There is no ${c.req.method} ${c.req.path.slice(0, 200)}. The API is under /v1.`),
    )
    .onError((thrown, c) => {
      const { content } = createHarnessErrorFrame(thrown)
      if (!isClientError(content)) report(content, { client: c.get('client') })
      return errorResponse(toClientError(content))
    })
}

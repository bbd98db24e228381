/** What the routes do with a client that may call: an HTTP request as one run, and a WebSocket as many. */
import { createHash } from 'node:crypto'
import type { WebSocket } from 'ws'
import type { Stage } from '../core/types.ts'
import { createHarnessErrorFrame, HarnessError } from '../frames/errors.ts'
import type { ErrorContent } from '../frames/types.ts'
import { onAbort } from '../streams/signals.ts'
import type { Access } from './access.ts'
import { assertJson, readBody } from './body.ts'
import { afterToolUse, clientError, refuse } from './errors.ts'
import { createFairness } from './fairness.ts'
import { name } from './fields.ts'
import { createHiddenTurns } from './hidden-turns.ts'
import { runCall } from './http.ts'
import { createMemory, ownedBy } from './memory.ts'
import type { Settled } from './options.ts'
import type { ReadCall } from './protocols/protocol.ts'
import { servedAgent, type Audience } from './served-agent.ts'
import type { Slots } from './slots.ts'
import { serveSocket } from './socket.ts'
import type { ToolUse } from './tool-use.ts'

export interface Caller {
  client: string | undefined
  /** The agent that the URL names. Without it, the body does. */
  model?: string
  showWork: boolean
}

export interface Calls {
  /** Refuses a name that is no agent's. */
  find(model: string): Stage
  report(error: ErrorContent, context: { model?: string; client?: string }): void
  post(request: Request, read: ReadCall, caller: Caller): Promise<Response>
  connect(upgrade: () => WebSocket | undefined, hasWindow: boolean, caller: Required<Caller>): void
}

const REPEATED = afterToolUse(clientError(500, 'network', 'The connection of an earlier attempt was lost.'))

export function createCalls(options: Settled, access: Access, slots: Slots): Calls {
  const { allowedSettings, maxBodyBytes, buffer, clock } = options
  const agents = new Map(Object.entries(options.agents))
  const restoreTurns = createHiddenTurns(clock)
  const fairTo = createFairness(clock)
  const kept = createMemory(clock)
  const paused = createMemory(clock)
  /** The requests whose client left after a tool had begun. */
  const abandoned = createMemory(clock)

  const report: Calls['report'] = (error, context) => {
    // A logger that fails must not fail the request.
    new Promise((resolve) => resolve(options.onError(error, context))).catch(() => {})
  }

  function find(model: string): Stage {
    const problem = `The model ${JSON.stringify(model.slice(0, 200))} does not exist.`
    return agents.get(model) ?? refuse(404, 'model_not_found', problem, { param: 'model' })
  }

  function agentFor({ model, client, showWork }: Required<Caller>, onRun?: Audience['onRun']): Stage {
    const onError = (error: ErrorContent): void => report(error, { model, client })
    const agent = servedAgent(find(model), { model, client, showWork, restoreTurns, onError, onRun })
    return access.isShared ? fairTo(client!)(agent) : agent
  }

  async function post(request: Request, read: ReadCall, caller: Caller): Promise<Response> {
    if (!access.hasKeys) assertJson(request)
    const release = slots.take(caller.client)
    try {
      const body = await readBody(request, maxBodyBytes, slots.stopping)
      let toolUse: ToolUse | undefined
      const hasUsedTool = (): boolean => toolUse?.hasBegun ?? false
      const model = caller.model ?? name(body.model, 'model')
      const agent = agentFor({ ...caller, model }, (started) => (toolUse = started))
      const call = read(body, {
        allowedSettings,
        headers: request.headers,
        memory: ownedBy(kept, caller.client),
        paused: caller.showWork ? ownedBy(paused, [caller.client, model]) : undefined,
      })

      // The official SDKs also repeat a request that timed out or lost its connection, and number their attempts.
      const attempt = request.headers.get('x-stainless-retry-count')
      const digest = (): string =>
        createHash('sha256')
          .update(JSON.stringify([caller.client, body]))
          .digest('base64')
      if (Number(attempt) > 0 && abandoned.get(digest())) throw new HarnessError(REPEATED)
      const stopListening = onAbort(request.signal, () => {
        if (attempt !== null && hasUsedTool()) abandoned.set(digest(), 'left')
      })

      const frames = runCall(agent, call, [request.signal, slots.stopping], () => (stopListening(), release()))
      return call.respond(frames, { buffer, clock, hasUsedTool })
    } catch (thrown) {
      release()
      throw thrown
    }
  }

  const connect: Calls['connect'] = (upgrade, hasWindow, caller) => {
    const { model, client } = caller
    const agent = agentFor(caller)
    const release = slots.take(client)
    const socket = upgrade()
    if (!socket) return release()
    const { draining, stopping } = slots
    serveSocket(socket, agent, { client, allowedSettings, maxBytes: maxBodyBytes, hasWindow, draining, stopping })
      .catch((thrown: unknown) => {
        report(createHarnessErrorFrame(thrown).content, { model, client })
        socket.terminate()
      })
      .finally(release)
  }

  return { find, report, post, connect }
}

/** What `useChat` is without React: the AI SDK's own chat and transport, in both of its versions. */
import * as ai7 from 'ai'
import * as ai6 from 'ai6'
import { answer, end, step, text, tool, type Frame } from 'it-harness'
import { until } from './support.ts'

export const VERSIONS = [7, 6] as const
type Handler = (request: Request) => Promise<Response>

export interface PageOptions {
  version?: 6 | 7
  id?: string
  api?: string
  headers?: Record<string, string>
  messages?: any[]
  /** The page's own tools, by name. */
  tools?: Record<string, () => unknown>
}

export function openPage(handler: Handler, options: PageOptions = {}) {
  const { version = 7, id = 'c', api = 'http://app.example/api/chat', messages = [], tools = {} } = options
  const headers = { 'x-user': 'ann', ...(version === 6 && { 'x-ai-sdk': '6' }), ...options.headers }
  const ai = (version === 7 ? ai7 : ai6) as typeof ai7
  const posted: any[] = []
  const data: any[] = []
  let cut = () => {}

  /** `cut` breaks the last response as a network does. */
  async function fetch(url: any, init: any = {}) {
    if (init.body) posted.push(JSON.parse(init.body))
    const response = await handler(new Request(url, init))
    const line = new TransformStream({
      start: (controller) => void (cut = () => controller.error(new TypeError('network error'))),
    })
    return response.body ? new Response(response.body.pipeThrough(line), response) : response
  }

  const state = {
    status: 'ready' as const,
    error: undefined,
    messages,
    pushMessage: (message: any) => void (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => void state.messages.pop(),
    replaceMessage: (at: number, message: any) =>
      void (state.messages = state.messages.with(at, structuredClone(message))),
    snapshot: (value: any) => structuredClone(value),
  }
  const chat: ai7.AbstractChat<any> = new (class extends ai.AbstractChat<any> {})({
    id,
    state,
    transport: new ai.DefaultChatTransport({ api, headers, fetch }),
    onData: (part) => void data.push(part),
    onToolCall: ({ toolCall: { toolName, toolCallId } }) =>
      void chat.addToolOutput({ tool: toolName, toolCallId, output: tools[toolName]!() }),
    sendAutomaticallyWhen: (now) =>
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(now) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls(now),
  })
  const call = (path: string, method = 'GET') => handler(new Request(api + path, { method, headers }))
  const history = async () =>
    (await (await call(`/${encodeURIComponent(id)}`)).json()) as { messages: any[]; resume: boolean }

  return Object.assign(chat, {
    posted,
    data,
    call,
    history,
    cut: () => cut(),
    post: (body: object) =>
      handler(
        new Request(api, {
          method: 'POST',
          headers: { ...headers, 'content-type': 'application/json' },
          body: JSON.stringify({ id, ...body }),
        }),
      ),
    /** The last message, as words and states. */
    shown: () => shape(chat.lastMessage),
    reload: async (more?: PageOptions) =>
      openPage(handler, { ...options, messages: (await history()).messages, ...more }),
    /** Answers each approval that the last message asks for, and waits for the reply. */
    async decide(approved: boolean, reason?: string) {
      const before = posted.length
      for (const { approval } of chat.lastMessage.parts.filter((part: any) => part.state === 'approval-requested')) {
        await chat.addToolApprovalResponse({ id: approval.id, approved, reason })
      }
      await until(() => posted.length > before && (chat.status === 'ready' || chat.status === 'error'))
    },
  })
}

export const shape = (message: any): string[] =>
  (message?.parts ?? []).flatMap((part: any) =>
    part.type === 'step-start' ? [] : [part.text ?? part.state ?? part.type],
  )

/** Without the fields that the AI SDK sets to `undefined`. */
export const plain = (value: unknown) => JSON.parse(JSON.stringify(value))

export const said = (id: string, words: string) => ({ id, role: 'user', parts: [{ type: 'text', text: words }] })

export function refundTool() {
  const inputs: unknown[] = []
  const execute = (input: unknown) => ({ refunded: inputs.push(input) })
  return { inputs, tool: tool({ name: 'refund', inputSchema: { type: 'object' }, needsApproval: true, execute }) }
}

/** A model that says what the test hands it, when it does. */
export function puppet() {
  const queue: Frame[] = []
  const state = { calls: 0, cancelled: 0, requests: [] as any[] }
  let wake = () => {}
  const model = answer(async function* (request, run) {
    state.calls++
    state.requests.push(request)
    run!.signal.addEventListener('abort', () => wake())
    for (let frame; frame?.type !== 'END' && frame?.type !== 'ERROR';) {
      if (run!.signal.aborted) return state.cancelled++
      if ((frame = queue.shift())) yield frame
      else await new Promise<void>((resolve) => (wake = resolve))
    }
  })
  const say = (...frames: (string | Frame)[]) => {
    queue.push(...frames.map((each) => (typeof each === 'string' ? text(each) : each)))
    wake()
  }
  return Object.assign(state, {
    model,
    say,
    finish: (...frames: (string | Frame)[]) => say(...frames, step('end'), end()),
  })
}

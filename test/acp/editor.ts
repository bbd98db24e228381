import { Readable, Writable } from 'node:stream'
import * as acp from '@agentclientprotocol/sdk'

/** The official client. `choose` gives the kind of option that answers a permission request. */
export async function editor(input: Readable, output: Writable, choose?: () => string | Promise<string>) {
  const updates: any[] = []
  const questions: any[] = []
  const { agent } = acp
    .client()
    .onNotification('session/update', ({ params }) => void updates.push(params.update))
    .onRequest('session/request_permission', async ({ params }) => {
      questions.push(params.toolCall)
      const kind = await choose!()
      return { outcome: { outcome: 'selected', optionId: params.options.find((each) => each.kind === kind)!.optionId } }
    })
    .connect(acp.ndJsonStream(Writable.toWeb(output), Readable.toWeb(input) as ReadableStream))
  const { agentCapabilities } = await agent.request('initialize', { protocolVersion: 1 })
  const of = (kind: string) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind)

  async function open(cwd = process.cwd(), mcpServers: acp.McpServer[] = []) {
    const { sessionId } = await agent.request('session/new', { cwd, mcpServers })
    const prompt = (given: string | acp.ContentBlock[]) =>
      agent.request('session/prompt', {
        sessionId,
        prompt: typeof given === 'string' ? [{ type: 'text', text: given }] : given,
      } as acp.PromptRequest)
    return { sessionId, prompt, cancel: () => agent.notify('session/cancel', { sessionId }) }
  }

  const words = (kind = 'agent_message_chunk') =>
    of(kind)
      .map(({ content }) => content.text)
      .join('')
  return { agent, agentCapabilities, updates, questions, of, words, open }
}

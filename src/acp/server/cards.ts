/** Tool calls as an editor shows them: a title, a kind, the files, and the diff of an edit. */
import type * as acp from '@agentclientprotocol/sdk'
import { collect, toolResult, type ContentBlock, type Tool, type ToolCall, type ToolMessage } from 'it-harness'
import { EVERY_KIND, toAcpBlock } from '../content.ts'

const TITLE_LENGTH = 200

/** It reads the files that the call would change, so it must come before the call runs. It never rejects. */
export async function describeCall(
  { name, input }: ToolCall,
  tool: Tool | undefined,
): Promise<Omit<acp.ToolCall, 'toolCallId'>> {
  const plain = { name, title: tool?.annotations?.title ?? name, rawInput: input }
  try {
    const checked = await tool?.validate(input)
    if (!tool || !checked || checked.problems) return plain
    const paths = (await tool.paths?.(checked.value)) ?? []
    const line = tool.commandLine?.(checked.value).line
    const changes = (await tool.preview?.(checked.value).catch(() => {})) ?? []
    const title = line ?? [plain.title, ...paths.map(({ path }) => path)].join(' ').trim()
    const isWriting = paths.some(({ access }) => access === 'write')
    return {
      ...plain,
      title: title.length > TITLE_LENGTH && !line ? `${title.slice(0, TITLE_LENGTH)}…` : title,
      kind: line ? 'execute' : isWriting ? 'edit' : tool.annotations?.readOnlyHint ? 'read' : 'other',
      locations: paths.flatMap(({ absolutePath: path }) => (path ? [{ path }] : [])),
      content: changes.map(({ path, absolutePath = path, oldText, newText }) => ({
        type: 'diff',
        path: absolutePath,
        oldText,
        newText: newText ?? '',
      })),
    }
  } catch {
    return plain // The call's own result will say what is wrong.
  }
}

/** A result as the model sees it. */
export async function describeOutput(output: unknown): Promise<acp.ToolCallContent[]> {
  const { messages } = await collect([toolResult({ id: 'shown', name: 'shown' }, output)])
  const seen = (messages[0] as ToolMessage).content[0]!.output
  const blocks: ContentBlock[] = typeof seen === 'string' ? [{ type: 'text', text: seen }] : seen
  return blocks.flatMap((block) => toAcpBlock(block, EVERY_KIND) ?? []).map((content) => ({ type: 'content', content }))
}

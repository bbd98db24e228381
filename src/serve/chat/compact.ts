import { isReplyEvent } from '../../frames/extras.ts'
import { event, step, toolInput } from '../../frames/factories.ts'
import { endsOutput, isProvisional, isTerminal, usageOf } from '../../frames/guards.ts'
import type { PendingCall } from '../../frames/params.ts'
import type { Frame } from '../../frames/types.ts'

/**
 * The fewest frames that show the same message and have the same usage. Pieces are joined, and what was retracted,
 * what was only meant for the moment and what only a provider reads are left out.
 */
export function compact(frames: readonly Frame[]): Frame[] {
  const kept: Frame[] = []
  /** Where the output that a RESET would retract begins. */
  let draft = 0
  /** The first piece of each call's arguments, which marks the call's place. */
  const inputs = new Map<string, { text: string }>()

  function addPiece({ type, content: { text } }: Frame<'TEXT' | 'REASONING'>): void {
    const last = kept.at(-1)
    if (last?.type === type && kept.length > draft) last.content.text += text
    else if (text !== '') kept.push({ type, content: { text } })
  }

  function addTool(frame: Frame<'TOOL'>): void {
    const { content } = frame
    const first = inputs.get(content.id)
    if (content.phase !== 'input') {
      if (first) first.text = ''
      inputs.delete(content.id)
      kept.push(frame)
    } else if (first) first.text += content.text
    else {
      const copy = toolInput(content, content.text)
      inputs.set(content.id, copy.content as { text: string })
      kept.push(copy)
    }
  }

  for (const frame of frames) {
    const usage = usageOf(frame)
    if (frame.type === 'RESET') for (const each of kept.splice(draft)) if (!isProvisional(each)) kept.push(each)
    if (frame.type === 'TEXT' || frame.type === 'REASONING') addPiece(frame)
    else if (frame.type === 'TOOL') addTool(frame)
    else if (frame.type === 'STEP') kept.push(step(frame.content.reason, usage && { usage }))
    else if (frame.type === 'END' && frame.content?.pending) {
      kept.push({ type: 'END', content: { ...frame.content, pending: withoutState(frame.content.pending) } })
    } else if (isTerminal(frame) || isReplyEvent(frame) || (frame.type === 'EVENT' && frame.content.lasting))
      kept.push(frame)
    else if (usage) kept.push(event('usage', undefined, usage))
    if (endsOutput(frame)) {
      draft = kept.length
      inputs.clear()
    }
  }
  return kept
}

function withoutState(pending: readonly PendingCall[]): PendingCall[] {
  return pending.map(({ state: _, children, ...call }) => ({
    ...call,
    ...(children && { children: withoutState(children) }),
  }))
}

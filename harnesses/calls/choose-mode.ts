/** Which way of asking for JSON works for a model. */
import { aborted, answer, forward, requestFrames, reset } from 'it-harness'
import type { Layer, ModelInfo, Params } from 'it-harness'
import { MODES, type AnswerSpec } from './ask-for-json.ts'

type Mode = keyof typeof MODES

/** The causes of a refusal that another mode avoids. */
const REFUSED_FOR: Record<Mode, string[]> = {
  native: ['output_schema', 'schema'],
  tool: ['tool_choice', 'tools', 'schema'],
  prompt: [],
}

/** The modes that the model's facts allow for this request, the most reliable first. */
function modesFor(info: ModelInfo | undefined, { tools = [], reasoning = info?.settings?.reasoning }: Params): Mode[] {
  const hasNative = info?.structuredOutput && !(info.outputSchemaExcludesTools && tools.length > 0)
  const canForce = info?.forcedToolChoice === 'without_thinking' ? !reasoning : info?.forcedToolChoice !== false
  return [...(hasNative ? ['native' as const] : []), ...(canForce ? ['tool' as const] : []), 'prompt']
}

/** Asks in the best mode. If the service refuses that, it asks in the next, and starts there from then on. */
export function askInBestMode(spec: AnswerSpec): Layer {
  return (inner) => {
    // A service may refuse a mode only beside tools.
    const refused = { withTools: new Set<Mode>(), alone: new Set<Mode>() }
    return answer(async function* (request, run) {
      const known = refused[request.params.tools?.length ? 'withTools' : 'alone']
      const modes = modesFor(inner.info, request.params).filter((mode) => !known.has(mode))
      for (const [at, mode] of modes.entries()) {
        const terminal = yield* forward(MODES[mode](spec)(inner)(requestFrames(request), run))
        // Only an answer in another mode shows that the mode was at fault.
        if (terminal.type === 'END') for (const each of modes.slice(0, at)) known.add(each)
        if (terminal.type !== 'ERROR' || !REFUSED_FOR[mode].includes(terminal.content.refusal?.cause ?? '')) {
          return yield terminal
        }
        const { usage, ...error } = terminal.content
        yield reset({ reason: 'mode', error, attempt: at + 1, ...(usage && { usage }) })
        if (run?.signal?.aborted) return yield aborted(run.signal)
      }
    })
  }
}

/** What the layers that repeat or redirect a model call have in common. */
import type { ModelInfo } from '../core/model-info.ts'
import type { Stage } from '../core/types.ts'
import type { Frame } from '../frames/types.ts'

/** Whether a frame is one that no RESET can retract. After one, the model call must not be repeated. */
export function isFinal(frame: Frame): boolean {
  return (
    frame.type === 'STEP' || frame.type === 'MESSAGE' || (frame.type === 'TOOL' && frame.content.phase === 'result')
  )
}

/** The first model's name and limit, and nothing that another of the models might refuse. */
export function commonInfo(models: Stage[]): ModelInfo | undefined {
  const info = models[0]?.info
  return (
    info && {
      ...info,
      ...(info.structuredOutput && { structuredOutput: models.every((each) => each.info?.structuredOutput) }),
      ...(models.some((each) => each.info?.outputSchemaExcludesTools) && { outputSchemaExcludesTools: true }),
      ...(models.some((each) => each.info?.outputSchemaHidden) && { outputSchemaHidden: true }),
      ...(info.settings && { settings: { maxTokens: info.settings.maxTokens } }),
    }
  )
}

export function assertAtLeastOne(value: unknown, what: string): void {
  if (value === Infinity || (Number.isInteger(value) && (value as number) > 0)) return
  throw new RangeError(`${what} must be a whole number, 1 or more, not ${String(value)}`)
}

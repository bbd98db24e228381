import { collect, text, type Frame, type Run, type Stage } from 'it-harness'
import { scripted, type Reply } from 'it-harness/testing'

export const OVERLOADED: Reply = { error: { message: 'Overloaded', kind: 'overloaded' } }
export const BAD_KEY: Reply = { error: { message: 'Bad key', kind: 'auth' } }

export const always = (reply: Reply) => scripted(() => reply)
export const tokens = (inputTokens: number, outputTokens: number) => ({ inputTokens, outputTokens })

/** Asks a stage, and gives its frames beside their result. */
export async function ask(stage: Stage, run?: Run, input: Frame[] = [text('Hello')]) {
  const frames: Frame[] = []
  for await (const frame of stage(input, run)) frames.push(frame)
  return { ...(await collect(frames)), frames }
}

export function contents<Type extends Frame['type']>(frames: Frame[], type: Type) {
  return frames.filter((frame) => frame.type === type).map(({ content }) => content as Frame<Type>['content'])
}

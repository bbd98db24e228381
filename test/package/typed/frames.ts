/** Frames narrow by their key, their name and their type. This file is compiled and never run. */
import { declareFrame, event, isEvent, isParam, param, stage, text, type Frame, type ToolSpec } from 'it-harness'
import { exactly } from './exactly.ts'

declare module 'it-harness' {
  interface FrameContent {
    CHART: { points: number[] }
  }
  interface EventData {
    'order.placed': { id: number }
  }
}

declare const frame: Frame

if (isParam(frame, 'maxTokens')) exactly<number | undefined>()(frame.content.value)
if (isParam(frame, 'tools')) exactly<ToolSpec[] | undefined>()(frame.content.value)
if (isParam(frame, 'other')) exactly<unknown>()(frame.content.value)
// @ts-expect-error The value is a number.
param('maxTokens', '100')

if (isEvent(frame, 'compaction')) exactly<number>()(frame.content.data.tokensAfter)
if (isEvent(frame, 'subagent')) exactly<string[]>()(frame.content.data.path)
if (isEvent(frame, 'order.placed')) exactly<number>()(frame.content.data.id)
// @ts-expect-error There is no such event.
isEvent(frame, 'compacton')
event('anything', { at: 'all' })

stage({
  PARAM(each) {
    if (isParam(each, 'seed')) return exactly<number | undefined>()(each.content.value)
    // Any other PARAM is still a PARAM.
    exactly<string>()(each.content.key)
  },
  EVENT(each) {
    if (isEvent(each, 'cache.error')) return exactly<string>()(each.content.data.message)
    exactly<string>()(each.content.name)
  },
})

const chart = declareFrame('CHART', { provisional: true })
exactly<Frame<'CHART'>>()(chart({ points: [1] }))
if (frame.type === 'CHART') exactly<number[]>()(frame.content.points)
stage({ CHART: ({ content }) => (exactly<number[]>()(content.points), [text('See:'), chart(content)]) })
// @ts-expect-error The points are numbers.
chart({ points: ['1'] })
// @ts-expect-error The type is misspelt.
declareFrame('CHRAT')
// @ts-expect-error The type is misspelt.
stage({ CHRAT: () => null })
// @ts-expect-error A handler returns frames.
stage({ TEXT: ({ content }) => content.text })
// @ts-expect-error A handler returns frames.
stage({ TEXT: ({ content }) => ({ text: content.text }) })

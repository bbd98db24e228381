/** With ANTHROPIC_API_KEY the model is Claude. Without it, a stand-in answers the page's suggestions. */
import { answer, citation, end, error, generatedFile, scopeKey, sleep, step, text, textOf } from 'it-harness'
import { toolCall, toolInput, type Frame, type Message, type Run } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'

const LABEL = `<svg xmlns="http://www.w3.org/2000/svg" width="260" height="110" font-family="sans-serif">
<rect width="260" height="110" fill="#fff"/><text x="16" y="30" font-weight="bold">Fernwood returns</text>
<path d="M16 70h228" stroke="#222" stroke-width="44" stroke-dasharray="3 2 1 3 5 2 2 4 1 1"/></svg>`
const ATTEMPTS = scopeKey<{ count: number }>('attempts')

const say = (words: string): Frame[] => words.split(/(?<= )/).map((word) => text(word))

function call(name: string, input: object): Frame[] {
  const made = { id: crypto.randomUUID(), name, input }
  return [
    ...JSON.stringify(input)
      .match(/.{1,4}/g)!
      .map((piece) => toolInput(made, piece)),
    toolCall(made),
  ]
}

function reply(last: Message, run?: Run): Frame[] {
  if (last.role === 'tool') {
    const { name, output, isError } = last.content[0]
    if (isError) return say(name === 'refund' ? 'All right, I have refunded nothing.' : (output as string))
    const result = JSON.parse(output as string)
    if (name === 'refund') return say(`Done. **€${result.euros}** is on its way back to your card.`)
    if (name === 'timeZone') return say(`We can call you tomorrow at 10:00, ${result.timeZone} time.`)
    return say(`Your **${result.item}** is ${result.status}, and should be with you today.`)
  }
  const asked = textOf(last).toLowerCase()
  const order = /\d+/.exec(asked)?.[0] ?? '1042'
  if (asked.includes('refund'))
    return [
      ...say('I am sorry to hear that.'),
      ...call('refund', { order, reason: 'The plant arrived with a broken stem' }),
    ]
  if (asked.includes('order')) return call('trackOrder', { order })
  if (asked.includes('call')) return call('timeZone', {})
  if (asked.includes('count')) return say(Array.from({ length: 5000 }, (_, at) => at + 1).join(' '))
  if (asked.includes('return')) {
    return [
      ...say('You can return any plant within **30 days**. Put this label on the box:'),
      generatedFile({ type: 'image', mediaType: 'image/svg+xml', data: btoa(LABEL) }),
      citation({ url: 'https://example.com/returns', title: 'Returns policy' }),
    ]
  }
  if (asked.includes('retry')) {
    if (++ATTEMPTS.state(run, () => ({ count: 0 }))!.count > 1)
      return say('The first attempt failed halfway, and this one took its place.')
    const failure = error({ message: 'Overloaded', source: 'stand-in', kind: 'overloaded', retryable: true })
    return [...say('This answer is going to break off, because the provider is about to be over'), failure]
  }
  return say(
    'I am a stand-in for a model. Ask about an order, a refund, a return or a call, or set `ANTHROPIC_API_KEY`.',
  )
}

const standIn = answer(async function* ({ messages }, run) {
  const frames = reply(messages.at(-1)!, run)
  for (const frame of frames) {
    await sleep(40, run?.signal)
    yield frame
    if (frame.type === 'ERROR') return
  }
  const reason = frames.at(-1)!.type === 'TOOL' ? 'tool_use' : 'end'
  const usage = { inputTokens: Math.ceil(JSON.stringify(messages).length / 4), outputTokens: frames.length }
  yield* [step(reason, { usage }), end(reason)]
})

export const model = process.env.ANTHROPIC_API_KEY ? anthropic({ model: 'claude-sonnet-5-6' }) : standIn

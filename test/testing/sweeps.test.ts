import { chain, collect, message, stage, text, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { scripted, sweepCancel, sweepFailure, sweepSplits } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('sweeps')

const script = [{ text: ['Let me ', 'see.'], calls: [{ name: 'pay' }] }, ['It is ', 'paid.']]
const pay = (execute: () => unknown) => tool({ name: 'pay', inputSchema: { type: 'object' }, execute })
const complaint = (work: Promise<unknown>) => work.then(String, ({ message }) => message)

const models = {
  'a script': scripted(...script),
  'an adapter': anthropic({ model: 'm', apiKey: 'key', fetch: mockProvider(...script).fetch }),
}

for (const [name, given] of Object.entries(models)) {
  test(`over ${name}, a cancel anywhere leaves a conversation that can go on`, async () => {
    const lengths = new Set<number>()
    const runs = await sweepCancel(given, async ({ model, signal, read }) => {
      const { messages, frames } = await read(agent({ model, tools: [pay(() => 'ok')] }).run('Pay', { signal }))
      lengths.add(frames.length)
      const next = await collect(scripted('Fine')([text('Pay'), ...messages.map(message), text('And?')]))
      assert.is(next.reason, 'end')
    })
    assert.is(runs, Math.max(...lengths) + 2)
    assert.ok(lengths.has(1) && lengths.size > 6)
  })

  test(`over ${name}, a failure anywhere runs the tool once`, async () => {
    const resets: number[] = []
    await sweepFailure(given, async ({ model, read }) => {
      let payments = 0
      const result = await read(agent({ model, tools: [pay(() => ++payments)], retry: { baseDelayMs: 0 } }).run('Pay'))
      assert.equal([result.text, payments], ['It is paid.', 1])
      resets.push(result.frames.findIndex(({ type }) => type === 'RESET'))
    })
    assert.equal(resets.slice(0, 6), [-1, 0, 1, 2, 3, 4])
    assert.is(new Set(resets).size, resets.length)
  })
}

test('the failure can be chosen, and the error names its place', async () => {
  const sweep = sweepFailure(
    scripted('Hi'),
    async ({ model, read }) =>
      assert.is.not((await read(agent({ model }).run('Hi'))).error?.kind, 'auth', 'Locked out'),
    { error: { status: 401 } },
  )
  assert.is(await complaint(sweep), "When the run was failed in model call 1 just before TEXT 'Hi': Locked out")
})

test('splits at every offset, but not inside a character', async () => {
  const firsts: unknown[] = []
  await sweepSplits(scripted(['a😀', 'bc']), async ({ model, read }) => {
    firsts.push((await read(model([text('Hi')]))).frames[0])
  })
  assert.equal(firsts, ['a😀', 'a😀bc', 'a', 'a😀', 'a😀b'].map(text))
})

test('finds the split that a replacement misses', async () => {
  const naive = stage({ TEXT: ({ content }) => text(content.text.replace('key', '***')) })
  const sweep = sweepSplits(scripted('A key'), async ({ model, read }) => {
    assert.is((await read(chain(model, naive)([text('Hi')]))).text, 'A ***', 'It leaked')
  })
  assert.match(await complaint(sweep), /as TEXT 'A k', TEXT 'ey'.*: It leaked$/)
})

test('a sweep that would test nothing, or a run that misbehaves, is an error', async () => {
  const given = scripted('Hi')
  const hi = [text('Hi')]
  assert.match(await complaint(sweepCancel(given, ({ model, read }) => read(model(hi)))), /Pass the signal/)
  assert.match(await complaint(sweepCancel(given, ({ model }) => collect(model(hi)))), /to read\(\)/)
  assert.match(await complaint(sweepSplits(given, ({ read }) => read(given(hi)))), /must call the model/)
  assert.match(await complaint(sweepSplits(given, ({ read }) => read(hi))), /no terminal/)
  const hanging = sweepSplits(scripted({ hang: true }), ({ model, read }) => read(model(hi)), { timeoutMs: 20 })
  assert.match(await complaint(hanging), /left alone: No frame came for 20 ms/)
  const careless = sweepSplits(given, ({ model, read }) => (void Promise.reject(new Error('Lost')), read(model(hi))))
  assert.match(await complaint(careless), /unhandled rejection \(Lost\)/)
})

test.run()

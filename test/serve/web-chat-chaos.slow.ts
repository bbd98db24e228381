/** A page does anything at any moment, over the real adapter and a provider that is as strict as the service. */
import fc from 'fast-check'
import { textOf, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { chatHandler } from 'it-harness/chat'
import { guardInput } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { openPage, plain, refundTool, shape } from './page.ts'
import { until } from './support.ts'

const test = suite('web chat chaos')

const NOT_KEPT = '[This message was not kept.]'

const step = fc.record({
  action: fc.constantFrom('send', 'send', 'approve', 'approve', 'deny', 'edit', 'regenerate', 'retry'),
  topic: fc.constantFrom('talk', 'refund', 'both', 'flaky', 'broken', 'rude'),
  upset: fc.constantFrom('none', 'stop', 'cut', 'reload'),
  /** After how many of the provider's reads the upset comes. */
  after: fc.nat(25),
  pick: fc.nat(5),
})

test('the page, its history and the model agree, and no approval runs twice', async () => {
  const property = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 8 }), async (steps) => {
    const refund = refundTool()
    let calls = 0
    const provider = mockProvider(({ messages }) => {
      const topic = messages.at(-1)!.role === 'tool' ? 'talk' : textOf(messages.at(-1)!)
      const asked = [
        { name: 'refund', input: { call: ++calls } },
        ...(topic.endsWith('both') ? [{ name: 'where' }] : []),
      ]
      if (/(refund|both)$/.test(topic)) return { reasoning: 'Hm.', text: 'Let me see.', calls: asked }
      if (/(flaky|broken)$/.test(topic) && calls % 2)
        return { text: 'Half', error: { kind: topic.endsWith('flaky') ? 'overloaded' : 'auth' } }
      return { reasoning: 'Hm.', text: ['Answer ', `${calls}.`] }
    })
    let onRead = () => {}
    const paced = () =>
      new TransformStream({
        transform: async (chunk, out) => (onRead(), await new Promise(setImmediate), out.enqueue(chunk)),
      })
    const fetch = async (...args: Parameters<typeof provider.fetch>) => {
      const response = await provider.fetch(...args)
      return new Response(response.body!.pipeThrough(paced()), response)
    }
    const bot = agent({
      model: anthropic({ model: 'claude-sonnet-5-6', apiKey: 'any', fetch }),
      tools: [refund.tool, tool({ name: 'where', inputSchema: { type: 'object' }, external: true })],
      layers: [guardInput((words) => (words.includes('rude') ? { stop: 'No.' } : undefined))],
      sessions: memorySessions(),
      retry: { baseDelayMs: 0 },
    })
    const handler = chatHandler({ agent: bot, identify: () => ({ user: 'ann' }), onError() {} })
    let page = openPage(handler, { tools: { where: () => 'Oslo' } })
    let approvals = 0

    for (const [at, { action, topic, upset, after, pick }] of steps.entries()) {
      const text = `q${at} ${topic}`
      const questions = page.messages.filter(({ role }) => role === 'user')
      const chosen = questions[pick % questions.length]
      const before = provider.requests.length
      let reads = 0
      let upsetting: Promise<unknown> | undefined
      onRead = () => {
        if (reads++ !== after || upset === 'none') return
        upsetting =
          upset === 'stop' ? page.call('/c/stop', 'POST') : Promise.resolve(upset === 'cut' ? page.cut() : page.stop())
      }
      if (/approve|deny/.test(action) && page.shown().includes('approval-requested')) {
        if (action === 'approve') approvals++
        await page.decide(action === 'approve')
      } else if (action === 'edit' && chosen) await page.sendMessage({ text, messageId: chosen.id })
      else if (action === 'regenerate' && chosen && shape(chosen)[0] !== NOT_KEPT)
        await page.regenerate({ messageId: chosen.id })
      else if (action === 'retry' && page.lastMessage?.metadata.status === 'failed') await page.sendMessage()
      else await page.sendMessage({ text })
      onRead = () => {}
      await upsetting
      if (upsetting && upset === 'reload') page = await page.reload()
      if (upsetting && upset !== 'stop') await page.resumeStream()
      await until(() => /ready|error/.test(page.status))

      const { messages, resume } = await page.history()
      assert.not(resume)
      assert.equal(
        messages.map(({ id }) => id),
        page.messages.map(({ id }) => id),
      )
      // A step that was taken back, and never written again, leaves its empty start in the live message.
      const live = plain(page.lastMessage)
      if (live.parts.at(-1)?.type === 'step-start') live.parts.pop()
      assert.equal(messages.at(-1), live)
      const onPage = messages
        .filter(({ role }) => role === 'user')
        .flatMap(shape)
        .filter((words) => words !== NOT_KEPT)
      for (const request of provider.requests.slice(before)) {
        assert.equal(request.refusals, undefined)
        assert.equal(JSON.stringify(request.messages).match(/q\d \w+/g), onPage)
      }
      assert.ok(
        refund.inputs.length <= approvals &&
          new Set(refund.inputs.map((each: any) => each.call)).size === refund.inputs.length,
      )
    }
    await handler.close()
  })
  await fc.assert(property, { seed: 18, numRuns: 30, endOnFailure: true, includeErrorInReport: true })
})

test.run()

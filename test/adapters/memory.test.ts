import { setImmediate as nextTurn } from 'node:timers/promises'
import { onAbort, start } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('what a call leaves in memory')

async function isCollected(reference: WeakRef<object>) {
  for (let pass = 0; pass < 20; pass++) {
    await nextTurn()
    globalThis.gc!()
    if (!reference.deref()) return true
  }
  return false
}

test('a signal that lives on does not hold a callback that has stopped listening', async () => {
  const { signal } = new AbortController()
  function listenAndStop() {
    const callback = () => {}
    onAbort(signal, callback)()
    return new WeakRef(callback)
  }
  assert.ok(await isCollected(listenAndStop()))
  assert.not.ok(signal.aborted)
})

test("Anthropic's SDK does not hold the body of a call that was left", async () => {
  const server = await mockProvider({ text: 'Hello', hang: true }).listen()
  let body!: WeakRef<object>
  async function watchedFetch(input: string | URL | Request, init?: RequestInit) {
    const response = await fetch(input, init)
    body = new WeakRef(response.body!)
    return response
  }
  async function leave() {
    const model = anthropic({ model: 'm', apiKey: 'k', baseURL: server.url, fetch: watchedFetch })
    for await (const { type } of start(model, 'Hi')) if (type === 'TEXT') break
  }
  await leave()
  await server.close()
  assert.ok(await isCollected(body))
})

test.run()

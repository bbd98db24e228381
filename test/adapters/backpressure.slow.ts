import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { agent } from 'it-harness/harnesses'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { build, protocols, saying, serve } from './wire.ts'

const test = suite('a stalled reader')

const MB = 2 ** 20

function heap() {
  globalThis.gc!()
  return process.memoryUsage().heapUsed
}

for (const protocol of protocols) {
  test(`${protocol}: of 200 MB on offer the provider writes under 8, and the heap stays flat`, async () => {
    const words = 'word '.repeat(20)
    const events = saying(protocol, words).split(/(?<=\n\n)/)
    const at = events.findIndex((event) => event.includes(words))
    const batch = Buffer.from(events[at]!.repeat(100))
    let written = 0
    let closed!: Promise<unknown>
    const { baseURL, close } = await serve((_, response) => {
      closed = once(response, 'close')
      response.write(events.slice(0, at).join(''))
      const pump = () => {
        while (written < 200 * MB) {
          written += batch.length
          if (!response.write(batch)) return
        }
      }
      response.on('drain', pump)
      pump()
    })

    for await (const frame of agent({ model: build(protocol, { baseURL }) }).run('hi')) {
      if (frame.type !== 'TEXT') continue
      const before = heap()
      for (let seen = -1; seen !== written; await sleep(500)) seen = written
      const growth = heap() - before
      assert.ok(written < 8 * MB, `${written} bytes were written`)
      assert.ok(growth < MB, `the heap grew by ${growth} bytes`)
      break
    }
    await closed
    close()
    assert.ok(written > 0)
  })
}

test.run()

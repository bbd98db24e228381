import { sleep } from 'it-harness'
import { fakeClock } from 'it-harness/testing'
import { pbkdf2, pbkdf2Sync, randomBytes, webcrypto } from 'node:crypto'
import { once } from 'node:events'
import { createReadStream, writeFileSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { createServer, get } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { createGunzip, gzip, gzipSync } from 'node:zlib'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { newFile } from '../trace/scenario.ts'

const test = suite('fakeClock and real work')

/** Which ends first: the work, or a timeout on the fake clock. The work starts before both the timer and `run`. */
function race(work: () => Promise<unknown>) {
  const clock = fakeClock()
  return clock.run(Promise.race([work().then(() => 'work'), sleep(1000, undefined, clock).then(() => 'timeout')]))
}

async function withServer(handler, use) {
  const server = createServer(handler).listen(0, '127.0.0.1')
  await once(server, 'listening')
  try {
    await use(`http://127.0.0.1:${server.address().port}`)
  } finally {
    server.close().closeAllConnections()
  }
}

function fileWith(name: string, content: string | Buffer) {
  const file = newFile(name)
  writeFileSync(file, content)
  return file
}

const noise = randomBytes(2 ** 20)
const derive = () => promisify(pbkdf2)('a', 'b', 30_000, 32, 'sha256')
const kinds = {
  'an import': () => import(pathToFileURL(fileWith('late.mts', 'export const one: number = 1')).href),
  'a file': () => readFile(fileWith('noise', noise)),
  'a file stream': () => buffer(createReadStream(fileWith('noise', noise))),
  crypto: derive,
  'web crypto': () => webcrypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-521' }, false, ['sign']),
  zlib: () => promisify(gzip)(noise),
  'one kind after another': () => derive().then(kinds['a file']).then(kinds.zlib).then(derive),
}

for (const [name, work] of Object.entries(kinds)) {
  test(`run waits for ${name}`, async () => assert.is(await race(work), 'work'))
}

test('run waits for a request on loopback, over a new connection and a pooled one', () =>
  withServer(
    (_, response) => setTimeout(() => response.end(noise), 20),
    async (url) => {
      const fetched = async () => (await fetch(url)).arrayBuffer()
      const got = async () => buffer((await once(get(url), 'response'))[0])
      for (const work of [fetched, fetched, got, got]) assert.is(await race(work), 'work')
    },
  ))

test('time moves beside an idle server, and past a reply that stalls', () =>
  withServer(
    (_, response) => response.write('Half'),
    async (url) => {
      assert.is(await race(() => new Promise(() => {})), 'timeout')
      let status
      const stalling = async () => {
        const response = await fetch(url)
        status = response.status
        await response.text()
      }
      assert.equal([await race(stalling), status], ['timeout', 200])
    },
  ))

test('synchronous jobs and a zlib stream that nobody reads hold nothing up', async () => {
  const clock = fakeClock()
  pbkdf2Sync('a', 'b', 1, 32, 'sha256')
  const unread = createGunzip().end(gzipSync(Buffer.alloc(2 ** 20)))
  await clock.run(sleep(1000, undefined, clock))
  // Had the clock run out of patience, it would not wait for this either.
  const outcome = await clock.run(Promise.race([derive(), sleep(1000, undefined, clock)]))
  unread.destroy()
  assert.instance(outcome, Buffer)
})

test.run()

/** uvu's `suite`, with a time limit on each test and a count that shows tests which never ran. */
import { suite as uvuSuite } from 'uvu'
import { counts } from './counts.ts'

/** Only there to name a test that hangs, so it is far more than a busy machine needs. */
const DEFAULT_TIMEOUT_MS = 120_000

type Body = () => unknown

async function withinLimit(body: Body, timeoutMs: number) {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Still running after ${timeoutMs} ms`)), timeoutMs)
  })
  try {
    await Promise.race([body(), late])
  } finally {
    clearTimeout(timer)
  }
}

/** uvu swallows what a hook throws. */
function guardHook(body: Body) {
  return () =>
    withinLimit(body, DEFAULT_TIMEOUT_MS).catch((thrown: unknown) => {
      counts.brokenHooks++
      console.error(thrown)
      throw thrown
    })
}

export function suite(name: string) {
  const inner = uvuSuite(name)

  function test(title: string, body: Body, { timeoutMs = DEFAULT_TIMEOUT_MS } = {}) {
    counts.declared++
    inner(title, async () => {
      await withinLimit(body, timeoutMs)
      counts.passed++
    })
  }

  return Object.assign(test, {
    before: (body: Body) => inner.before(guardHook(body)),
    after: (body: Body) => inner.after(guardHook(body)),
    afterEach: (body: Body) => inner.after.each(guardHook(body)),
    run: () => inner.run(),
  })
}

import { collect, end, stage, chain, text, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted, traceTo } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { launchChromium, openTrace } from './browser.ts'
import { newFile, traceSupportRun } from './scenario.ts'

const test = suite('the inspector page')
const SLOW = { timeoutMs: 120_000 }

let browser
test.before(async () => (browser = await launchChromium()))
test.after(() => browser.close())

const details = (page) => page.locator('#details').textContent()

test(
  'it shows totals, and the content of what is clicked',
  async () => {
    const file = newFile()
    await traceSupportRun(file)
    const { page, problems } = await openTrace(browser, file)
    assert.match(await page.locator('#totals').textContent(), /First token420 ms.*Retries1/)
    assert.match(await details(page), /I will look up the order[^]*Where is my order 4417\?/)

    // Two seconds in, the second row of the tools' lane is all that is under way.
    const { width } = await page.locator('canvas').boundingBox()
    await page.locator('canvas').click({ position: { x: 112 + ((width - 128) * 2) / 6.24, y: 125 } })
    assert.match(await details(page), /track_parcel[^]*At the depot for 9 days/)
    await page.locator('canvas').click({ position: { x: 112 + ((width - 128) * 0.42) / 6.24, y: 66 } })
    assert.match(await details(page), /^TEXT.*lane model[^]*"text": "I "/)
    await page.locator('#list').press('ArrowDown')
    assert.match(await details(page), '"text": "will "')

    await page.getByRole('button', { name: 'Changes' }).click()
    await page.locator('.row').click()
    assert.equal(await page.locator('del, ins').allTextContents(), ['kim@example.com', '[REDACTED]'])
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'text from a model, a user or a tool stays text',
  async () => {
    const nasty = `</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\u2028$&'"\${1}`
    const file = newFile('<img src=x onerror=alert(3)>.jsonl')
    const trace = traceTo(file)
    const echo = tool({ name: nasty, inputSchema: { type: 'object' }, execute: () => nasty })
    const model = scripted({ text: nasty, calls: [{ name: nasty, input: { [nasty]: nasty } }] }, { error: nasty })
    const helper = agent({ model, system: nasty, tools: [echo], stages: [trace.tap(nasty)], extensions: [trace] })
    await helper.run(nasty)
    await helper.close()

    const { page, problems } = await openTrace(browser, file)
    assert.ok((await details(page)).includes(nasty))
    for (const tab of await page.locator('#tabs button').all()) {
      await tab.click()
      for (const row of await page.locator('.row').all()) await row.click()
    }
    assert.equal([await page.locator('img').count(), await page.locator('script').count(), problems], [0, 2, []])
    const injected = await page.evaluate(`
    document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = true' }))
    window.ran`)
    assert.is(injected, undefined, 'The content security policy lets no other script run')
  },
  SLOW,
)

test(
  'a run can be shown alone, and a cancel is marked',
  async () => {
    const file = newFile()
    const helper = agent({ model: scripted('Done.', { text: 'Once', hang: true }), extensions: [traceTo(file)] })
    await helper.run('First')
    const run = helper.run('Second')
    for await (const _ of run) run.cancel()
    await helper.close()

    const { page, problems } = await openTrace(browser, file)
    await page.getByLabel('Run').fill('2')
    assert.equal(await page.locator('.row i').allTextContents(), ['model', 'cancel', 'end'])
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'an empty trace opens',
  async () => {
    const file = newFile()
    traceTo(file).close()
    const { page, problems } = await openTrace(browser, file)
    assert.match(await page.locator('#totals').textContent(), 'Frames0')
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'at 100,000 frames a lane it makes few elements, and reaches the last frame',
  async () => {
    const file = newFile()
    const { tap, close } = traceTo(file)
    const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
    const frames = [...Array.from({ length: 100_000 }, (_, index) => text(`word${index} `)), end()]
    await collect(chain(tap('in'), shout, tap('out'))(frames))
    close()

    const { page, problems } = await openTrace(browser, file)
    await page.getByRole('button', { name: 'out frames' }).click()
    await page.locator('#list').evaluate((list) => list.scrollTo(0, list.scrollHeight))
    await page.getByText('WORD99999').click()
    await page.getByLabel('Zoom in').click()
    assert.match(await details(page), '"text": "WORD99999 "')
    assert.ok((await page.locator('*').count()) < 500)
    assert.equal(problems, [])
  },
  SLOW,
)

test.run()

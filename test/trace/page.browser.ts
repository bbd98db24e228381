import { collect, end, stage, chain, redact, text, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted, traceTo, watchTrace } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { launchChromium, openTrace } from './browser.ts'
import { define, newFile, traceBusyDay, traced, traceSupportRun } from './scenario.ts'

const test = suite('the inspector page')
const SLOW = { timeoutMs: 120_000 }

let browser
test.before(async () => (browser = await launchChromium()))
test.after(() => browser.close())

const details = (page) => page.locator('#details').textContent()
const totals = (page) => page.locator('#totals').textContent()
const kinds = (page) => page.locator('.row i').allTextContents()
const chosen = (page) => page.locator('#list [aria-selected=true]').textContent()
const prices = { scripted: { input: 3, output: 15 } }

async function openBusyDay(options?) {
  const file = newFile()
  await traceBusyDay(file)
  return openTrace(browser, file, options, { prices })
}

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
    await page.locator('canvas').click({ position: { x: 132 + ((width - 148) * 2) / 6.24, y: 125 } })
    assert.match(await details(page), /track_parcel[^]*At the depot for 9 days/)
    await page.locator('canvas').click({ position: { x: 132 + ((width - 148) * 0.42) / 6.24, y: 66 } })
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
    await page.locator('.row').first().click()
    assert.ok((await details(page)).includes(nasty))
    await page.getByLabel('Search').fill(nasty)
    assert.is(await page.locator('#details mark').first().textContent(), nasty)
    await page.getByLabel('Search').fill('')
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
    await page.locator('.run', { hasText: 'Second' }).click()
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
    await page.getByLabel('Search').fill('word54321')
    assert.equal([await page.locator('.row').count(), await page.locator('.row mark').textContent()], [1, 'WORD54321'])
    await page.getByLabel('Search').fill('word')
    await page.locator('#list').press('End')
    assert.match(await details(page), '"text": "WORD99999 "')
    assert.ok((await page.locator('*').count()) < 500)
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'what was the model sent? A request, with what changed, the cache break and a cut result',
  async () => {
    const { page, problems } = await openBusyDay()
    await page.locator('.run', { hasText: 'Send me the invoice' }).click()
    await page.locator('.row', { hasText: '#' }).last().click()
    const shown = await details(page)
    for (const words of [
      '7 messages · 3 tools',
      '2 new messages since the call before.',
      'The system prompt has changed.',
      'The result of read_invoice was cut: the whole has 3,600 bytes.',
      'repair: Left out the temperature',
      'System block 0 has changed, so nothing from there on is read from the cache',
    ]) {
      assert.match(shown, words)
    }
    assert.equal(await page.locator('del, ins').allTextContents(), ['Monday.', 'Tuesday.'])
    assert.is(await page.locator('summary em', { hasText: 'new' }).count(), 2)
    for (const [title, words] of [
      ['0 · user', 'Where is my order 4417?'],
      ['tool · refund', /Pays an order back[^]*"type": "object"/],
    ]) {
      const part = page.locator('details', { hasText: title })
      await part.locator('summary').click()
      assert.match(await part.locator('pre').textContent(), words)
    }
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'what failed? The list of runs, a chart and totals that fit one, and a nested sub-agent',
  async () => {
    const { page, problems } = await openBusyDay()
    const timeline = () => page.locator('canvas').getAttribute('aria-label')
    assert.equal(await page.locator('.run i').allTextContents(), ['ok', 'ok', 'failed', 'ok', 'unfinished'])
    assert.match(
      await page.locator('.run').first().textContent(),
      /Where is my order 4417\?.* s · 2,900 in, 120 out · cost 0.0105/,
    )
    assert.match(await totals(page), 'Runs5 (1 failed)')
    const whole = await timeline()

    await page.getByLabel('Failed or unfinished').check()
    assert.equal(await page.locator('.run i').allTextContents(), ['failed', 'unfinished'])
    await page.locator('.run').first().click()
    assert.match(await details(page), /^end.*The ledger is closed/)
    assert.match(await totals(page), /Statusfailed.*Model calls1Tool calls0/)
    assert.is.not(await timeline(), whole)
    await page.locator('#runs').press('ArrowDown')
    assert.match(await details(page), 'its process was killed')

    await page.getByLabel('Failed or unfinished').uncheck()
    await page.locator('#runs').press('Home')
    assert.equal(await kinds(page), ['model', 'tool', 'agent', 'model', 'end', 'model', 'end'])
    const indents = await page.locator('.row i').evaluateAll((all) => all.map((each) => each.offsetLeft))
    assert.ok(indents[3] > indents[1] && indents[5] === indents[1])
    assert.match(await page.locator('.row').nth(2).textContent(), 'answered "It is at the depot in Leeds."')
    await page.getByRole('button', { name: 'All runs' }).click()
    assert.equal([await timeline(), problems], [whole, []])
  },
  SLOW,
)

test(
  'where is this word? Search in text, arguments, results and errors, and filters',
  async () => {
    const { page, problems } = await openBusyDay()
    const found = async (words) => (await page.getByLabel('Search').fill(words), kinds(page))
    // The first was split between frames.
    assert.equal(await found('ARRIVE ON friday'), ['model', 'end', 'model'])
    assert.match(await page.locator('#details mark').first().textContent(), 'arrive on Friday')
    assert.ok((await found('INV-88')).includes('tool'))
    assert.equal(await found('Line item'), ['tool', 'model'])
    assert.equal(await found('ledger'), ['end'])
    assert.equal(await found('(no such'), [])
    await found('')
    await page.getByLabel('Kind').selectOption('tool')
    assert.equal(await kinds(page), ['tool', 'tool', 'tool'])
    await page.getByLabel('Tool', { exact: true }).selectOption('refund')
    assert.match(await page.locator('.row').textContent(), /refund560 ms · waited 4.00 s for the approval of refund/)
    await page.getByLabel('Tool', { exact: true }).selectOption('')
    await page.getByLabel('Kind').selectOption('failures')
    assert.equal([await kinds(page), problems], [['end', 'model', 'end'], []])
  },
  SLOW,
)

test(
  'two redactions are two highlights, in Japanese too',
  async () => {
    const options = { model: scripted('電話は0312です。郵便は1600です。'), stages: [redact(/\d+/)] }
    const { page } = await openTrace(browser, await traced(options, undefined, { capture: true }))
    await page.locator('.row', { hasText: 'became' }).click()
    assert.equal(await page.locator('del').allTextContents(), ['0312', '1600'])
  },
  SLOW,
)

test(
  "on a phone a chosen row's details come into view, and the keys move the choice",
  async () => {
    const { page, problems } = await openBusyDay({ viewport: { width: 375, height: 667 } })
    await page.locator('.row').nth(1).click()
    const box = (await page.locator('#details').boundingBox())!
    assert.ok(box.y >= 0 && box.y + box.height <= 667)
    assert.is(await page.evaluate('document.documentElement.scrollWidth'), 375)
    const after = async (key) => (
      await page.locator('#list').press(key),
      page.locator('#list').getAttribute('aria-activedescendant')
    )
    assert.equal(
      [await after('Home'), await after('PageDown'), await after('PageDown'), await after('PageUp')],
      ['list-0', 'list-7', 'list-14', 'list-7'],
    )
    await after('End')
    assert.match(await chosen(page), 'unfinished')
    assert.equal(problems, [])
  },
  SLOW,
)

test(
  'a watched page waits for its trace, follows it, and keeps the choice',
  async () => {
    const file = newFile()
    const watcher = await watchTrace(file)
    const page = await browser.newPage()
    try {
      assert.is((await fetch(new URL('/', watcher.url))).status, 404)
      await page.goto(watcher.url)
      await page.getByText('There is no file').waitFor()
      let finish
      const wait = define('wait', () => new Promise((resolve) => (finish = resolve)))
      const helper = agent({
        model: scripted({ calls: [{ name: 'wait' }] }, 'Done.'),
        tools: [wait],
        extensions: [traceTo(file)],
      })
      const run = helper.run('Hi').then(helper.close)
      await page.locator('.row', { hasText: /wait.*unfinished/ }).click()
      finish('At last')
      await run
      await page.locator('#totals', { hasText: 'Statusok' }).waitFor()
      assert.match(await details(page), /^tool: wait.*At last/)

      await traceSupportRun(file)
      await page.locator('#totals', { hasText: 'Retries1' }).waitFor()
    } finally {
      await watcher.close()
    }
    await page.getByText('no longer follows').waitFor()
    await page.close()
  },
  SLOW,
)

test.run()

/** The example app in Chromium. With SCREENSHOTS=DIR it leaves a picture of each scene there. */
import { execFileSync, spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { connect, createServer, type AddressInfo, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Browser, BrowserContext, BrowserContextOptions, Page } from 'playwright-core'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { launchChromium } from '../trace/browser.ts'

const test = suite('the web chat example')
const root = fileURLToPath(new URL('../..', import.meta.url))
const cwd = join(root, 'examples/web-chat')
const chats = mkdtempSync(join(tmpdir(), 'chats-'))

let browser: Browser
let server: ChildProcess
let port: number
const problems: string[] = []

/** Stands between the browser and the app, so that a test can cut the line. */
const sockets = new Set<Socket>()
const line = createServer((near) => {
  const far = connect(port, '127.0.0.1')
  for (const [from, to] of [
    [near, far],
    [far, near],
  ] as const) {
    sockets.add(from.on('error', () => {}).on('close', () => (sockets.delete(from), to.destroy())))
    from.pipe(to)
  }
})
const cut = () => sockets.forEach((socket) => socket.destroy())

async function startApp() {
  const env = { ...process.env, ANTHROPIC_API_KEY: '', PORT: '0', CHATS_DIR: chats }
  server = spawn(process.execPath, ['--import', 'tsx', 'server/main.ts'], {
    cwd,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  port = Number(/:(\d+)/.exec(String(await once(server.stdout!, 'data')))![1])
}

const stopApp = () => (server.kill(), once(server, 'exit'))

test.before(async () => {
  if (!existsSync(join(cwd, 'node_modules/.package-lock.json'))) {
    execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], { cwd })
  }
  for (const project of [root, cwd])
    execFileSync(join(root, 'node_modules/.bin/tsc'), ['-p', project], { stdio: 'inherit' })
  ;[browser] = await Promise.all([launchChromium(), startApp(), once(line.listen(0, '127.0.0.1'), 'listening')])
})
test.afterEach(async () => {
  for (const context of browser.contexts()) await context.close()
  assert.equal(problems.splice(0), [])
})
test.after(async () => {
  await Promise.all([browser.close(), stopApp()])
  cut()
  line.close()
  rmSync(chats, { recursive: true })
})

async function tab(context: BrowserContext, url = `http://127.0.0.1:${(line.address() as AddressInfo).port}`) {
  const page = await context.newPage()
  page.setDefaultTimeout(60_000)
  page.on('pageerror', ({ message }) => problems.push(message))
  await page.goto(url)
  return page
}

const visit = async (options?: BrowserContextOptions) =>
  tab(await browser.newContext({ viewport: { width: 1100, height: 760 }, timezoneId: 'Europe/Oslo', ...options }))
const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).last().click()
const see = (page: Page, words: string | RegExp) => page.getByRole('log').getByText(words).last().waitFor()
const idle = (page: Page) => page.locator('[role=log][aria-busy=false]').waitFor()
const answered = (page: Page, words: string) => see(page, words).then(() => idle(page))
const shown = (page: Page) => page.getByRole('log').innerHTML()
const shoot = (page: Page, name: string) =>
  process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) })

async function ask(page: Page, words: string) {
  await page.getByLabel('Message').fill(words)
  await press(page, 'Send')
}

async function assertReloadsAlike(page: Page) {
  const live = await shown(page)
  await page.reload()
  assert.is(await shown(page), live)
}

/** How far the answer has counted. It must have every number once. */
async function counted(page: Page) {
  const numbers = (await page.locator('.answer > p:not([role])').allInnerTexts())
    .join(' ')
    .trim()
    .split(' ')
    .map(Number)
  assert.equal(
    numbers,
    numbers.map((_, at) => at + 1),
  )
  return numbers.length
}

const countsOn = async (page: Page) => see(page, new RegExp(` ${(await counted(page)) + 10} `))

test('tools, data parts, files and sources look the same after a reload and a restart, to their user alone', async () => {
  const page = await visit()
  await see(page, 'How can we help?')
  await shoot(page, 'welcome')
  await press(page, 'Where is order 1042?')
  await answered(page, 'with you today')
  await page
    .locator('input[type=file]')
    .setInputFiles({ name: 'receipt.pdf', mimeType: 'application/pdf', buffer: Buffer.from('%PDF') })
  await page.getByText('receipt.pdf').waitFor()
  await ask(page, 'How do I return <b>it</b>?')
  await answered(page, 'Returns policy')
  assert.equal(
    await Promise.all(['.parcel', '.reached', '.answer img', '.question b'].map((each) => page.locator(each).count())),
    [1, 3, 1, 0],
  )
  assert.match(await shown(page), /receipt\.pdf.*\d+ tokens/s)
  await shoot(page, 'parts')
  await stopApp().then(startApp)
  await assertReloadsAlike(page)

  const stranger = await tab(await browser.newContext(), page.url())
  await see(stranger, 'How can we help?')
  assert.is(await stranger.locator('nav li').count(), 0)
  await press(page, 'Delete Where is order 1042?')
  await page.locator('nav li').waitFor({ state: 'detached' })
})

test('an answer outlives a reload and a lost connection, and stops from another tab', async () => {
  const page = await visit()
  await press(page, 'Count, while I reload or stop')
  await see(page, / 5 /)
  await page.reload()
  await see(page, /^1 /)
  await countsOn(page)
  cut()
  await countsOn(page)
  await shoot(page, 'running')
  const other = await tab(page.context(), page.url())
  const before = await counted(page)
  await press(other, 'Stop')
  for (const each of [page, other]) await answered(each, 'Stopped')
  assert.ok((await counted(page)) >= before)
  assert.is(await shown(other), await shown(page))
  await assertReloadsAlike(page)
})

test('arguments stream, Deny refunds nothing, and Approve refunds once from two tabs', async () => {
  const page = await visit()
  await ask(page, 'Where is order 1042?')
  await answered(page, 'with you today')
  await page.evaluate(`window.reasons = new Set(); new MutationObserver(() =>
    reasons.add(document.querySelector('[data-state=input-streaming] dl + dl dd')?.textContent)
  ).observe(document.body, { subtree: true, childList: true, characterData: true })`)
  await ask(page, 'Refund order 1042, please')
  await answered(page, 'Needs your approval')
  assert.ok(await page.evaluate(`[...reasons].some((reason) => reason && !reason.endsWith('stem'))`))
  await shoot(page, 'approval')
  await press(page, 'Deny')
  await answered(page, 'refunded nothing')
  await press(page, 'Regenerate')
  await answered(page, 'Needs your approval')

  const other = await tab(page.context(), page.url())
  await see(other, 'Needs your approval')
  await press(page, 'Approve')
  await answered(page, 'back to your card')
  await press(other, 'Approve')
  await see(other, 'answered already')
  assert.match(await shown(page), '<dt>refunds</dt><dd>1</dd>')
  await assertReloadsAlike(page)
})

test('a tool runs in the page, a message is edited, and a retry leaves no trace', async () => {
  const page = await visit({ viewport: { width: 390, height: 760 }, colorScheme: 'dark' })
  await press(page, 'Can you call me tomorrow?')
  await answered(page, 'Europe/Oslo time')
  await assertReloadsAlike(page)
  await shoot(page, 'phone')
  await press(page, 'Edit')
  await page.getByLabel('Edited message').fill('Show me a retry')
  await press(page, 'Save')
  await answered(page, 'took its place')
  assert.not.match(await shown(page), /Oslo|break off|alert/)
  await assertReloadsAlike(page)
})

test('a server that shuts down in mid-answer is a failure, and no Stop', async () => {
  const page = await visit()
  await press(page, 'Count, while I reload or stop')
  await see(page, / 5 /)
  await stopApp().then(startApp)
  await answered(page, 'was interrupted')
  assert.not.match(await shown(page), 'Stopped')
  await page.getByRole('button', { name: 'Try again' }).waitFor()
  await shoot(page, 'failed')
  await assertReloadsAlike(page)
})

test.run()

import { inspectTrace } from 'it-harness/testing'
import { existsSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core'

export function launchChromium() {
  const executablePath = process.env
    .PATH!.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync)
  if (!executablePath) throw new Error('This needs chromium on the PATH')
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update']
  return chromium.launch({ executablePath, args })
}

/** Opens the page of a trace. `problems` gathers its errors, dialogs and requests. */
export async function openTrace(browser: Browser, file: string, options?: BrowserContextOptions, inspecting?) {
  const url = pathToFileURL(`${file}.html`)
  writeFileSync(url, inspectTrace(file, inspecting).html())
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options })
  const problems: string[] = []
  page.on('pageerror', (error) => problems.push(error.message))
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()))
  page.on('dialog', (dialog) => (problems.push(dialog.message()), void dialog.dismiss()))
  page.on('request', (request) => request.url() !== url.href && problems.push(request.url()))
  await page.goto(url.href)
  return { page, problems }
}

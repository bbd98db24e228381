/** Makes the picture in the manual: `npx tsx test/trace/screenshot.ts` */
import { fileURLToPath } from 'node:url'
import { launchChromium, openTrace } from './browser.ts'
import { newFile, traceSupportRun } from './scenario.ts'

const file = newFile('support-run.jsonl')
await traceSupportRun(file)
const browser = await launchChromium()
try {
  const { page } = await openTrace(browser, file, { viewport: { width: 1200, height: 750 }, deviceScaleFactor: 1.25 })
  await page.locator('.row', { hasText: 'became' }).click()
  await page.screenshot({ path: fileURLToPath(new URL('../../docs/images/inspector.png', import.meta.url)) })
} finally {
  await browser.close()
}

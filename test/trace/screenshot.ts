/** Makes the picture in the manual: `npx tsx test/trace/screenshot.ts` */
import { fileURLToPath } from 'node:url'
import { launchChromium, openTrace } from './browser.ts'
import { newFile, traceBusyDay } from './scenario.ts'

const file = newFile('support.jsonl')
await traceBusyDay(file)
const browser = await launchChromium()
try {
  const { page } = await openTrace(
    browser,
    file,
    { viewport: { width: 1360, height: 850 }, deviceScaleFactor: 1.1 },
    { prices: { scripted: { input: 3, output: 15 } } },
  )
  await page.locator('.row', { hasText: '#5' }).click()
  await page.screenshot({ path: fileURLToPath(new URL('../../docs/images/inspector.png', import.meta.url)) })
} finally {
  await browser.close()
}

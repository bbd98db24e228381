/** The page's script. It shows the view that the page holds, or else follows that of its server. */
import type { View } from '../view.ts'
import { byId } from './dom.ts'
import { createInspector } from './inspector.ts'

const POLL_MS = 400

const show = createInspector()

function notify(words: string | undefined): void {
  Object.assign(byId('notice'), { hidden: !words, textContent: words ?? '' })
}

async function follow(): Promise<never> {
  for (let known = ''; ;) {
    const began = performance.now()
    const response = await fetch('view', { headers: { 'if-none-match': known } }).catch(() => undefined)
    if (response?.status !== 304) {
      const news = (await response?.json().catch(() => undefined)) as { view?: View; problem?: string } | undefined
      known = (news && response?.headers.get('etag')) ?? ''
      notify(news ? news.problem : 'The inspector has stopped, so this page no longer follows the trace.')
      if (news?.view) show(news.view)
    }
    // A large trace is read less often, so that following it takes a small share of the time.
    await new Promise((resolve) => setTimeout(resolve, Math.max(POLL_MS, 2 * (performance.now() - began))))
  }
}

const view = JSON.parse(byId('data').textContent) as View | null
if (view) show(view)
else void follow()

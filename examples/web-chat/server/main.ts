/** Serves the page and the chat. In a framework, route.ts is all that you need. */
import { fileURLToPath } from 'node:url'
import { serve } from '@hono/node-server'
import { build } from 'esbuild'
import { Hono } from 'hono'
import { getCookie, setCookie } from 'hono/cookie'
import { chat } from './route.ts'

const { outputFiles } = await build({
  entryPoints: ['main.tsx', 'styles.css'],
  absWorkingDir: fileURLToPath(new URL('../page', import.meta.url)),
  outdir: '.',
  bundle: true,
  minify: true,
  write: false,
})
const built = (name: string) => outputFiles.find(({ path }) => path.endsWith(name))!.text

const PAGE = `<!doctype html>
<html lang="en">
  <meta charset="utf-8" />
  <meta name="viewport" content="width=device-width, initial-scale=1" />
  <title>Fernwood support</title>
  <link rel="icon" href="data:," />
  <link rel="stylesheet" href="/styles.css" />
  <div id="app"></div>
  <script src="/main.js"></script>
</html>`

const app = new Hono()
  .all('/api/chat/*', (c) => chat(c.req.raw))
  .get('/main.js', (c) => c.body(built('main.js'), 200, { 'content-type': 'text/javascript' }))
  .get('/styles.css', (c) => c.body(built('styles.css'), 200, { 'content-type': 'text/css' }))
  .get('/', (c) => {
    // A secret for each browser stands in for a sign-in.
    if (!getCookie(c, 'visitor'))
      setCookie(c, 'visitor', crypto.randomUUID(), { httpOnly: true, sameSite: 'Lax', maxAge: 30 * 86_400 })
    return c.html(PAGE)
  })

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
)
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => void chat.close({ graceMs: 1000 }).then(() => process.exit()))
}

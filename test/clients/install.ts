/** The clients have a package of their own, so that `npm ci` in the project stays small. */
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const folder = new URL('.', import.meta.url)
if (!existsSync(new URL('node_modules/.package-lock.json', folder))) {
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: fileURLToPath(folder) })
}

export const { clients, express, fastify } = await import(new URL('clients.js', folder).href)

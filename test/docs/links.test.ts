import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('links')
const root = fileURLToPath(new URL('../..', import.meta.url))
const filesIn = (folder: string, ending: string) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => join(root, folder, name))
const pages = [join(root, 'README.md'), ...filesIn('docs', '.md')]

const links = pages.flatMap((page) =>
  [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  })),
)

function anchorsOf(page: string) {
  return [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
}

test('each link leads to a file, and to a heading that it has', () => {
  assert.equal(
    links.filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))),
    [],
  )
})

test('each page and example is linked', () => {
  const linked = new Set(links.map(({ target }) => target))
  assert.equal(
    [...pages.slice(1), ...filesIn('docs/examples', '.ts')].filter((file) => !linked.has(file)),
    [],
  )
})

test.run()

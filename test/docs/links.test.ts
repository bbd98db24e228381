import { readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { commandsOf, deadLinks, filesIn, linksOf, pagesIn } from './pages.ts'

const test = suite('links')
const root = fileURLToPath(new URL('../..', import.meta.url))
const pages = pagesIn(root)
const links = pages.flatMap(linksOf)
const examples = filesIn(join(root, 'docs/examples'), '.ts').filter((file) => dirname(file).endsWith('examples'))

test('each link leads to a file, and to a heading that it has', () => assert.equal(deadLinks(root), []))

// test/package/install.slow.ts follows the links in an installed package.
test('no link leads out of the package', () => {
  const { files } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const shipped = [...files, 'README.md', 'LICENSE']
  assert.equal(
    links.filter(({ target }) => !shipped.includes(relative(root, target).split('/')[0])),
    [],
  )
})

test('each page and example is linked', () => {
  const linked = new Set(links.filter(({ page, target }) => page !== target).map(({ target }) => target))
  assert.equal(
    [...pages, ...examples].filter((file) => !linked.has(file)),
    [],
  )
})

test('each guide prints or links a program that the tests run', () => {
  const hasProgram = (page: string) =>
    commandsOf(page).length > 0 || linksOf(page).some(({ target }) => examples.includes(target))
  assert.equal(
    filesIn(join(root, 'docs/guides'), '.md').filter((page) => !hasProgram(page)),
    [],
  )
})

test.run()

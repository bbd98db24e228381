import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import * as assert from 'uvu/assert'
import { built } from '../support/built.ts'
import { entries } from '../support/entries.ts'
import { suite } from '../support/suite.ts'

const test = suite('the bundled package')
const LIMIT = { timeoutMs: 120_000 }

const namesIn = (module: object) =>
  Object.entries(module).map(([key, value]) => [key, typeof value === 'function' ? value.name : typeof value])

// The bundler numbers one of two top-level names that clash, and stack traces and errors then show `name2`.
test(
  'each entry point has the exports of its source, and each function keeps its name',
  async () => {
    for (const { name, source } of entries) {
      const bundled = await import(pathToFileURL(built(source)).href)
      assert.equal(namesIn(bundled), namesIn(await import(`../../${source}`)), name)
    }
  },
  LIMIT,
)

test(
  'each module is in one file, so that entry points share its keys, classes and registries',
  () => {
    const dist = built('.')
    const files = readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.js'))
    const modules = files.flatMap((file) => [
      ...new Set(readFileSync(join(dist, file), 'utf8').match(/^\/\/ (src|harnesses)\/\S+\.ts$/gm)),
    ])
    assert.ok(modules.includes('// src/core/scope.ts'))
    assert.equal(
      modules.filter((each, at) => modules.indexOf(each) !== at),
      [],
    )
  },
  LIMIT,
)

test.run()

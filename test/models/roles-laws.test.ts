import { catalogue } from 'it-harness/models'
import { assertLaws, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('roles')

test("a role's model keeps the laws while it falls back", () => {
  const configs = [
    { alias: 'down', model: 'p/down', fallback: 'up', fallbackAfter: 1 },
    { alias: 'up', model: 'p/up' },
  ]
  const failing = { text: 'Hal', error: { kind: 'overloaded' } }
  const models = catalogue(configs, { build: ({ alias }) => scripted(alias === 'up' ? ['Hel', 'lo'] : failing) })
  return assertLaws(checkStage(models.scope({ effort: 'high' }).model('down')))
})

test.run()

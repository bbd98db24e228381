import { assertLaws, checkLayer, checkStage } from 'it-harness/testing'
import { scriptLayer, scriptStage } from 'it-harness/tools'
import { suite } from '../../support/suite.ts'

const test = suite('scripts: laws')

const zeros = { command: 'sed', args: ['s/o/0/g'] }

test('scriptLayer', () => assertLaws(checkLayer(scriptLayer({ command: 'cat' }))))
test('scriptStage', () => assertLaws(checkStage(scriptStage(zeros))))

test.run()

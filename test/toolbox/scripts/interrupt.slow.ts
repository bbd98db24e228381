import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { isAlive, lineIn, scratch, until } from '../../tools/support/helpers.ts'

const test = suite('scripts: whole processes')

test('a script ends with the process that started it', async () => {
  const cwd = scratch()
  const script = { command: 'sh', args: ['-c', 'sleep 100 & echo $! > pid; wait'], cwd }
  const source = `import { runScript } from 'it-harness/tools'; await runScript(${JSON.stringify(script)}, null)`
  const parent = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', source], { stdio: 'inherit' })
  const pid = await lineIn(join(cwd, 'pid'))
  assert.ok(isAlive(pid))
  parent.kill('SIGINT')
  await once(parent, 'exit')
  await until(() => !isAlive(pid))
})

test.run()

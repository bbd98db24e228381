import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { isAlive, lineIn, scratch, until } from '../../tools/support/helpers.ts'

const test = suite("scripts: the host's signals")

/** A script that ignores SIGTERM, with a child, an orphan in a group of its own, and a child in a new session. */
const TREE = `trap '' TERM; sleep 100 & a=$!; b=$(set -m; sleep 100 >/dev/null & echo $!)
c=$("$0" -p 'const child = child_process.spawn("sleep", ["100"], { detached: true, stdio: "ignore" })
fs.writeFileSync("pids", [...process.argv.slice(1), process.pid, child.pid].join(" ") + "\\n")' $$ $a $b)`

function startHost(source: string, setUp = '') {
  const cwd = scratch()
  const script = { command: 'bash', args: ['-c', source, process.execPath], cwd }
  const program = `import { runScript } from 'it-harness/tools'
    const cwd = ${JSON.stringify(cwd)}; ${setUp}
    console.log(await runScript(${JSON.stringify(script)}, null))`
  const args = ['--import', 'tsx', '--input-type=module', '-e', program]
  const host = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'], detached: true })
  return { host, cwd, exited: once(host, 'exit'), output: text(host.stdout) }
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGKILL'] as const) {
  test(`a host with no listener dies by ${signal}, and the script's tree with it`, async () => {
    const { host, cwd, exited } = startHost(TREE)
    const pids = (await lineIn(join(cwd, 'pids'))).split(' ')
    assert.is(pids.filter(isAlive).length, 5)
    process.kill(-host.pid!, signal) // The whole group, as a terminal or a supervisor does.
    assert.equal(await exited, [null, signal])
    await until(() => !pids.some(isAlive))
  })
}

for (const listen of ["once('SIGTERM'", "on('SIGINT'"]) {
  test(`a host that listens with ${listen}) finishes its script`, async () => {
    const setUp = `process.${listen}, () => process.getBuiltinModule('fs').writeFileSync(cwd + '/heard', '\\n'))`
    const { host, cwd, exited, output } = startHost('echo > began; until [ -e go ]; do sleep 0.02; done; echo 7', setUp)
    await lineIn(join(cwd, 'began'))
    process.kill(-host.pid!, /SIG\w+/.exec(listen)![0])
    await lineIn(join(cwd, 'heard'))
    writeFileSync(join(cwd, 'go'), '')
    assert.equal([await exited, await output], [[0, null], '7\n'])
  })
}

test('a host that is killed just as it spawns a script leaves none', async () => {
  const setUp = `const processes = process.getBuiltinModule('child_process'), { spawn } = processes
    processes.spawn = (command, args, options) => {
      const child = spawn(command, args, options)
      if (options?.cwd !== cwd) return child
      process.getBuiltinModule('fs').writeFileSync(cwd + '/pid', child.pid + '\\n')
      process.kill(process.pid, 'SIGKILL')
    }
    process.getBuiltinModule('module').syncBuiltinESMExports()`
  const { cwd, exited } = startHost('echo > began', setUp)
  assert.equal(await exited, [null, 'SIGKILL'])
  const pid = await lineIn(join(cwd, 'pid'))
  await until(() => !isAlive(pid))
  assert.not.ok(existsSync(join(cwd, 'began')))
})

test.run()

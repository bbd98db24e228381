import type { ScriptLine } from 'it-harness/testing'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { built } from '../../support/built.ts'
import { mockProvider } from '../../support/mock.ts'

export const scratch = mkdtempSync(join(tmpdir(), 'cli-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

/** Starts the command with none of this process's keys. */
export function launch(args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [built('harnesses/cli/main.ts'), ...args], {
    env: { PATH: process.env.PATH, HOME: scratch, ...env },
  })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (piece) => {
      output[name] += piece
      child.emit('output')
    })
  }
  const exited = once(child, 'close').then(([code]) => ({ ...output, code }))
  async function shows(pattern: RegExp) {
    while (!pattern.test(output.stdout + output.stderr)) {
      if (await Promise.race([once(child, 'output').then(() => false), exited]))
        throw new Error(`It exited: ${output.stderr}`)
    }
    return pattern.exec(output.stdout + output.stderr)!
  }
  return { child, exited, shows }
}

export const command = (...args: string[]) => launch(args).exited

/** Gives `use` the flags that name a scripted provider on loopback. */
export async function withProvider(
  script: ScriptLine[],
  use: (flags: string[], provider: ReturnType<typeof mockProvider>) => Promise<void>,
) {
  const provider = mockProvider(...script)
  const server = await provider.listen()
  try {
    await use(['--model', 'compatible/scripted', '--base-url', server.url], provider)
  } finally {
    await server.close()
  }
}

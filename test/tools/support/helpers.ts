import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Result, ToolResultBlock } from 'it-harness'
import { agent, type AgentOptions } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'

const base = realpathSync(mkdtempSync(join(tmpdir(), 'it-harness-tools-')))
process.on('exit', () => rmSync(base, { recursive: true, force: true }))

/** A new folder with these files in it. */
export function scratch(files: Record<string, string | Uint8Array> = {}) {
  const root = mkdtempSync(join(base, 'case-'))
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), content)
  }
  return root
}

export function resultsOf({ messages }: Result) {
  return messages.flatMap((each) => (each.role === 'tool' ? each.content : []))
}

/** Calls tools as a model does: through an agent. `ok` and `fails` give the text that the model sees. */
export function caller(parts: Omit<AgentOptions, 'model'>) {
  async function all(...calls: { name: string; input?: unknown }[]): Promise<ToolResultBlock[]> {
    return resultsOf(await agent({ ...parts, model: scripted({ calls }, 'Done.') }).run('Go.'))
  }

  async function expect(isError: boolean, name: string, input: unknown) {
    const [result] = await all({ name, input })
    assert.is(Boolean(result!.isError), isError, `${name} ${JSON.stringify(input)} gave ${JSON.stringify(result)}`)
    return result!.output as string
  }

  return {
    all,
    ok: (name: string, input: unknown = {}) => expect(false, name, input),
    fails: (name: string, input: unknown = {}) => expect(true, name, input),
  }
}

export async function rejection(work: Promise<unknown>) {
  return work.then(
    () => assert.unreachable('It should have rejected') as never,
    (thrown: Error) => thrown.message,
  )
}

export async function until(isDone: () => unknown) {
  while (!(await isDone())) await delay(10)
}

/** Waits for a child process to write a line to a file. */
export async function lineIn(file: string) {
  await until(() => existsSync(file) && readFileSync(file, 'utf8').endsWith('\n'))
  return readFileSync(file, 'utf8').trim()
}

/** A process that has ended but has no parent to collect it does not count. */
export function isAlive(pid: number | string) {
  try {
    if (process.platform === 'linux') return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
    return !execFileSync('ps', ['-o', 'state=', '-p', String(pid)], { encoding: 'utf8' }).startsWith('Z')
  } catch {
    return false
  }
}

import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { isText, type Frame, type Frames } from 'it-harness'
import { acpAgent, type AcpAgentOptions } from 'it-harness/acp'

const cleanups: (() => unknown)[] = []

export const later = (cleanup: () => unknown) => void cleanups.unshift(cleanup)

export async function cleanUp() {
  for (const cleanup of cleanups.splice(0)) await cleanup()
}

export function folder() {
  const made = realpathSync(mkdtempSync(join(tmpdir(), 'acp-')))
  later(() => rmSync(made, { recursive: true, force: true }))
  return made
}

export function started(options: AcpAgentOptions) {
  const stage = acpAgent(options)
  later(stage.close)
  return stage
}

export const FAKE_AGENT = fileURLToPath(new URL('fake-agent.mjs', import.meta.url))

/** `again` is the same agent in another program. `got` is what it was sent. */
export function fake(options: Partial<AcpAgentOptions> = {}, behaviour = {}) {
  const log = join(folder(), 'log')
  const again = () =>
    started({ command: process.execPath, args: [FAKE_AGENT, JSON.stringify({ log, ...behaviour })], ...options })
  const entries = (): any[] =>
    (existsSync(log) ? readFileSync(log, 'utf8').split('\n').slice(0, -1) : []).map((line) => JSON.parse(line))
  const got = (method: string) => entries().flatMap((each) => (each.method === method ? [each.params] : []))
  const prompts = () => got('session/prompt').map(({ prompt }) => prompt.map(({ text }: any) => text).join(''))
  return { stage: again(), again, entries, got, prompts }
}

export const script = (...steps: object[]) => JSON.stringify(steps)

export const call = (toolCallId: string, fields = {}) => ({
  update: { sessionUpdate: 'tool_call', toolCallId, title: 'Work', status: 'in_progress', ...fields },
})

export const done = (toolCallId: string, text: string, status = 'completed') => ({
  update: {
    sessionUpdate: 'tool_call_update',
    toolCallId,
    status,
    content: [{ type: 'content', content: { type: 'text', text } }],
  },
})

export async function read(frames: Frames, onFrame?: (frame: Frame) => unknown) {
  const all: Frame[] = []
  for await (const frame of frames) {
    all.push(frame)
    await onFrame?.(frame)
  }
  return all
}

export const said = (frames: Frame[]) => frames.map((frame) => (isText(frame) ? frame.content.text : '')).join('')

export async function until(condition: () => unknown) {
  while (!condition()) await delay(5)
}

export function isAlive(pid: number) {
  try {
    process.kill(pid, 0)
    return !(process.platform === 'linux' && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')))
  } catch {
    return false
  }
}

import { resolve } from 'node:path'
import { serveAcp, type AcpSession } from 'it-harness/acp'
import { openSessions } from './sessions.ts'
import { AGENT_FLAGS, assertUsable, setUpAgent, type CommandAgent } from './setup.ts'
import { EXIT, parse } from './usage.ts'

export async function acp(args: string[]): Promise<number> {
  const { values: flags } = parse(args, AGENT_FLAGS, 0)
  assertUsable(flags)
  const sessions = openSessions(flags['sessions-dir'])
  const named = flags.session === undefined ? [] : [flags.session]
  const stopping = new AbortController()
  process.on('SIGINT', () => stopping.abort()).on('SIGTERM', () => stopping.abort())

  /** One configuration serves every project, so `--files .` is the folder that the editor names. */
  function open({ cwd, mcp, approve }: AcpSession): Promise<CommandAgent> {
    const files = flags.files === undefined ? undefined : resolve(cwd, flags.files)
    return setUpAgent({ ...flags, files }, approve, { cwd, mcp, sessions })
  }

  const newSessionId = (): string => named.pop() ?? crypto.randomUUID()
  await serveAcp({ open }, { sessions, newSessionId, signal: stopping.signal })
  return EXIT.ok
}

/** The flags that describe an agent, which `run`, `chat` and `acp` share. */
import type { Parsed } from './usage.ts'

export const AGENT_FLAGS = {
  model: { type: 'string' },
  'base-url': { type: 'string' },
  system: { type: 'string' },
  'max-iterations': { type: 'string' },
  'max-tokens': { type: 'string' },
  'context-window': { type: 'string' },
  'no-compaction': { type: 'boolean' },
  'no-agents-md': { type: 'boolean' },
  'no-tool-search': { type: 'boolean' },
  session: { type: 'string' },
  'sessions-dir': { type: 'string' },
  files: { type: 'string' },
  write: { type: 'boolean' },
  shell: { type: 'boolean' },
  sandbox: { type: 'boolean' },
  'allow-host': { type: 'string', multiple: true },
  mcp: { type: 'string', multiple: true },
  skills: { type: 'string', multiple: true },
  extension: { type: 'string', multiple: true },
  ask: { type: 'string', multiple: true },
  allow: { type: 'string', multiple: true },
  permissions: { type: 'string' },
} as const

export const TRACE_FLAGS = {
  trace: { type: 'string' },
  capture: { type: 'boolean' },
  replay: { type: 'string' },
  'live-from': { type: 'string' },
} as const

export type AgentFlags = Parsed<typeof AGENT_FLAGS & typeof TRACE_FLAGS>['values']

export function hasShell({ shell, sandbox }: AgentFlags): boolean {
  return Boolean(shell || sandbox)
}

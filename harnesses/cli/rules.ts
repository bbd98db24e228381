/** From `--ask`, `--allow` and `--permissions` to tool layers. */
import { describeError, type Tool, type ToolLayer } from 'it-harness'
import { permissions, type PermissionOptions, type PermissionRule } from 'it-harness/tools'
import { parse, printParseErrorCode, visit, type ParseError } from 'jsonc-parser'
import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { hasShell, type AgentFlags } from './flags.ts'
import { UsageError } from './usage.ts'

const FILE_VERSION = 1
const MAX_FILE_BYTES = 4 * 1024 * 1024
const GROUPS = new Map<string, (tool: Tool) => boolean>([
  ['all', () => true],
  ['edits', ({ paths, annotations }) => paths !== undefined && !annotations?.readOnlyHint],
])

/** The file's rules come first, then the commands of `--allow`. What is left runs, unless it is an unconfined command. */
export async function permissionLayers(flags: AgentFlags): Promise<ToolLayer[]> {
  const { rules = [], otherwise } = flags.permissions === undefined ? {} : await readRules(flags.permissions)
  const allowed = (flags.allow ?? []).map(allowCommand)
  // A sandbox lets commands write under the root, which --files without --write has not allowed.
  const isConfined = flags.sandbox && (flags.files === undefined || flags.write)
  const isShellAsked = hasShell(flags) && !isConfined && otherwise === undefined
  const last: PermissionRule[] = isShellAsked ? [{ effect: 'ask', tool: 'shell' }] : []
  return [
    alwaysAsking(flags.ask ?? []),
    permissions({ rules: [...rules, ...allowed, ...last], otherwise: otherwise ?? 'allow' }),
  ]
}

export function assertAskedToolsExist({ ask = [] }: AgentFlags, tools: readonly Tool[]): void {
  const names = tools.map(({ name }) => name)
  const unknown = ask.find((name) => !GROUPS.has(name) && !names.includes(name))
  if (unknown) throw new UsageError(`--ask ${unknown} names no tool. The tools are: ${names.join(', ') || 'none'}`)
}

/** It is the tool's own need of approval, so no rule lifts it, and a rule that denies still holds. */
function alwaysAsking(asked: string[]): ToolLayer {
  return (next) => (call, context) => {
    const { tool } = context
    const isAsked = tool && asked.some((name) => name === tool.name || GROUPS.get(name)?.(tool))
    return next(call, isAsked ? { ...context, tool: { ...tool, needsApproval: true } } : context)
  }
}

function allowCommand(command: string): PermissionRule {
  const rule = { effect: 'allow', command } as const
  try {
    permissions({ rules: [rule] })
  } catch (thrown) {
    throw new UsageError(`--allow: ${describeError((thrown as Error).cause)}`)
  }
  return rule
}

async function readRules(file: string): Promise<PermissionOptions> {
  try {
    const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES }))
    if (bytes.length > MAX_FILE_BYTES) throw new Error(`it is over the limit of ${MAX_FILE_BYTES} bytes`)
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes)
    const errors: ParseError[] = []
    const value: unknown = parse(text, errors, { allowTrailingComma: true })
    for (const { error, offset } of errors) {
      throw new Error(`${printParseErrorCode(error)} on line ${text.slice(0, offset).split('\n').length}`)
    }
    assertUniqueKeys(text)
    if (typeof value !== 'object' || value === null || Array.isArray(value)) throw new Error('write { "rules": [...] }')
    const { version = FILE_VERSION, ...options } = value as PermissionOptions & { version?: unknown }
    if (version !== FILE_VERSION) {
      throw new Error(`it has version ${JSON.stringify(version)}, and this release reads ${FILE_VERSION}`)
    }
    permissions(options) // It throws for a rule that is not valid.
    return options
  } catch (thrown) {
    throw new UsageError(`${file} cannot be used: ${describeError(thrown).replace(/^permissions: /, '')}`)
  }
}

/** The parser keeps the last of two, so a rule that denies could be lost. */
function assertUniqueKeys(text: string): void {
  const seen = new Set<string>()
  visit(text, {
    onObjectProperty(key, _offset, _length, line, _column, pathOf) {
      const place = JSON.stringify([pathOf(), key])
      if (seen.has(place)) throw new Error(`${JSON.stringify(key)} stands a second time on line ${line + 1}`)
      seen.add(place)
    },
  })
}

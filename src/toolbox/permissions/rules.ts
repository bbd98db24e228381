import picomatch from 'picomatch'
import { describeError } from '../../frames/errors.ts'
import type { Tool } from '../../parts/tool.ts'
import type { Action } from './actions.ts'
import type { Word } from './command-line.ts'
import { allOf, anyOf, isSpelledOut, mayRun, parsePattern, type Invocation, type Match } from './match-command.ts'
import { pathMatcher, placesOf } from './match-path.ts'

export type Permission = 'allow' | 'ask' | 'deny'

/** A rule applies when all its conditions hold. Where a condition is a list, any of it will do. */
export interface PermissionRule {
  effect: Permission
  /** A tool's name, or a glob such as `github__*`. */
  tool?: string | readonly string[]
  /** Such as `git status`, or `git log *` for any further arguments. To ask or deny, the `*` is implied. */
  command?: string | readonly string[]
  /** A glob, relative to the tool's root or absolute. It covers all that is below what it names. */
  path?: string | readonly string[]
  /** What the call does to the path. */
  access?: 'read' | 'write'
  /** The tool's `readOnlyHint`, which is false where it is absent. */
  readOnly?: boolean
  /** The tool's `destructiveHint`. As in MCP it is true where it is absent, unless the tool is read-only. */
  destructive?: boolean
  /** What the model is told when this rule denies a call. */
  reason?: string
}

export interface Rule extends Pick<PermissionRule, 'effect' | 'reason' | 'path'> {
  match(action: Action): Promise<Match>
}

const FIELDS: Record<keyof PermissionRule, [expected: string, isValid: (value: unknown) => boolean]> = {
  effect: ["'allow', 'ask' or 'deny'", isPermission],
  tool: ['a name or a list of them', isPatterns],
  command: ['a command or a list of them', isPatterns],
  path: ['a glob or a list of them', isPatterns],
  access: ["'read' or 'write'", (value) => value === 'read' || value === 'write'],
  readOnly: ['true or false', (value) => typeof value === 'boolean'],
  destructive: ['true or false', (value) => typeof value === 'boolean'],
  reason: ['a string', (value) => typeof value === 'string'],
}

const MAX_PIECES = 16

export function isPermission(value: unknown): value is Permission {
  return value === 'allow' || value === 'ask' || value === 'deny'
}

function isPatterns(value: unknown): boolean {
  const list = [value].flat()
  return list.length > 0 && list.every((each) => typeof each === 'string' && each !== '')
}

export function compileRule(rule: PermissionRule, index: number): Rule {
  try {
    // A condition that is misspelt or undefined would widen its rule without a word.
    for (const [key, value] of Object.entries({ ...rule, effect: rule?.effect })) {
      if (!Object.hasOwn(FIELDS, key)) throw new TypeError(`there is no field ${key}`)
      const [expected, isValid] = FIELDS[key as keyof PermissionRule]
      if (!isValid(value)) throw new TypeError(`${key} must be ${expected}`)
    }
    if (rule.effect === 'allow' && rule.command && (rule.path || rule.access)) {
      throw new TypeError('a command cannot be allowed by path, since what it touches is not known')
    }
    const [isTool, command, path] = [toolCondition(rule), commandCondition(rule), pathCondition(rule)]
    return {
      effect: rule.effect,
      reason: rule.reason,
      path: rule.path,
      match: async (action) => (isTool(action.tool) ? allOf([command(action), await path(action)]) : 'no'),
    }
  } catch (cause) {
    throw new TypeError(`permissions: rule ${index + 1}: ${describeError(cause)}`, { cause })
  }
}

function toolCondition({ tool, readOnly, destructive }: PermissionRule): (tool: Tool) => boolean {
  const isNamed = picomatch([tool ?? '*'].flat(), { dot: true, bash: true })
  return ({ name, annotations }) => {
    const isReadOnly = annotations?.readOnlyHint === true
    const isDestructive = !isReadOnly && annotations?.destructiveHint !== false
    const isHinted = (readOnly ?? isReadOnly) === isReadOnly && (destructive ?? isDestructive) === isDestructive
    return isHinted && (tool === undefined || isNamed(name))
  }
}

function commandCondition(rule: PermissionRule): (action: Action) => Match {
  if (!rule.command) return () => 'yes'
  const patterns = [rule.command].flat().map(parsePattern)
  return (action) => {
    if (action.kind !== 'command') return undeclared(rule, action, /^(command|cmd)$/i)
    if (rule.effect !== 'allow') return anyOf(patterns.map((pattern) => mayRun(pattern, action.invocation)))
    return action.isPlain && patterns.some((pattern) => isSpelledOut(pattern, action.invocation)) ? 'yes' : 'no'
  }
}

function pathCondition(rule: PermissionRule): (action: Action) => Promise<Match> {
  if (!rule.path && !rule.access) return async () => 'yes'
  const isWide = rule.effect !== 'allow'
  const matchers = [rule.path ?? '.'].flat().map((pattern) => pathMatcher(pattern, isWide))
  return async (action) => {
    if (action.kind === 'call') return undeclared(rule, action, /(paths?|file|filename|source|destination)$/i)
    if (action.kind === 'path') {
      // The call will leave out what this rule denies, so that a directory may hold such a file is no reason to ask.
      const isLeftOut = rule.effect === 'deny' && action.touched.isFiltered
      const touched = isLeftOut ? { ...action.touched, isDirectory: false } : action.touched
      return (rule.access ?? touched.access) === touched.access ? anyOf(matchers.map((each) => each(touched))) : 'no'
    }
    if (!isWide) return 'no'
    const names = async (word: string): Promise<Match> =>
      anyOf((await placesOf(word, action.cwd)).flatMap((place) => matchers.map((each) => each(place))))
    const found: Match[] = []
    for (const word of new Set(operandsOf(action.invocation))) {
      found.push(word === undefined ? 'maybe' : await names(word))
      for (const piece of piecesOf(word ?? '')) if ((await names(piece)) === 'yes') found.push('maybe')
    }
    // Whether a command reads or writes a file that it names is not known.
    return allOf([anyOf(found), rule.access ? 'maybe' : 'yes'])
  }
}

/** A word may hold a path beside other things, as `@.env`, `HEAD:.env` and `-f.env` do. */
function piecesOf(word: string): Set<string> {
  const pieces = /\s/.test(word) ? [] : word.replace(/^-[a-z]/i, '').split(/[@:,=]/, MAX_PIECES)
  return new Set(pieces.filter((piece) => piece !== '' && piece !== word))
}

function operandsOf({ operands, inner, isUnclear }: Invocation): Word[] {
  return [...operands, ...inner.flatMap(operandsOf), ...(isUnclear ? [undefined] : [])]
}

/** A tool that declares no commands or paths may still have them: the rule names it, or its input has such a field. */
function undeclared(rule: PermissionRule, action: Action, field: RegExp): Match {
  if (action.kind !== 'call') return 'no'
  return rule.tool || Object.keys(action.input ?? {}).some((key) => field.test(key)) ? 'maybe' : 'no'
}

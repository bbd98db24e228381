/** What a bash command line would run, as far as that can be told without running it. */
import { forEachChild, parse, type CommandArgument, type SyntaxNode } from 'unbash'

/** `undefined` stands for a word that is known only when the line runs, such as `$name` or `*.ts`. */
export type Word = string | undefined

export interface CommandLine {
  /** The words of each simple command, those in substitutions and function bodies included. */
  commands: Word[][]
  /** The files of its redirections. */
  targets: Word[]
  /** The values of its assignments. A variable such as PAGER holds a command. */
  values: Word[]
  /** Nothing but commands of words and globs, joined by `;`, `&&`, `||`, `|` and newlines. */
  isPlain: boolean
  /** It does not parse, or can run commands that it does not show. */
  isUnclear: boolean
}

/** Longer than Linux lets one argument be. */
const MAX_LENGTH = 128 * 1024

type NodeTypes = ReadonlySet<SyntaxNode['type']>
const LITERAL: NodeTypes = new Set(['Word', 'Literal', 'SingleQuoted', 'DoubleQuoted'])
const PLAIN: NodeTypes = new Set([...LITERAL, 'Glob', 'Script', 'Statement', 'AndOr', 'Pipeline', 'Command'] as const)
/** These evaluate the contents of variables, where a substitution may be waiting. */
const EVALUATING: NodeTypes = new Set([
  'ArithmeticExpansion',
  'ArithmeticCommand',
  'ArithmeticFor',
  'Transform',
  'Slice',
])

export function readCommandLine(source: string): CommandLine {
  const line: CommandLine = { commands: [], targets: [], values: [], isPlain: true, isUnclear: false }

  function visit(node: SyntaxNode): void {
    if (!PLAIN.has(node.type) || (node.type === 'Statement' && node.background)) line.isPlain = false
    if (isUnclear(node)) line.isUnclear = true
    if (node.type === 'Command' && node.name) line.commands.push([node.name, ...node.args].map(valueOf))
    if (node.type === 'Redirect' && node.target) line.targets.push(valueOf(node.target))
    if (node.type === 'Assignment' && node.value.type === 'Word') line.values.push(valueOf(node.value))
    forEachChild(node, visit)
  }

  try {
    // Control characters, a carriage return among them, can make a line look like another.
    if (source.length > MAX_LENGTH || /[^\P{Cc}\t\n]/u.test(source)) line.isUnclear = true
    if (source.length <= MAX_LENGTH) visit(parse(source))
  } catch {
    line.isUnclear = true // Nested deeper than the stack.
  }
  return { ...line, isPlain: line.isPlain && !line.isUnclear }
}

function isUnclear(node: SyntaxNode): boolean {
  if (node.type === 'Script') return Boolean(node.errors?.length)
  if (node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution') return !node.script
  if (node.type === 'ParameterExpansion') return node.prefix === '!' || node.index !== undefined
  // Builtins such as `test -v` and `printf -v` run a substitution in an array subscript, even a quoted one.
  if (node.type === 'Word') return /\w\[/.test(node.value) && /\$[({]|`/.test(node.value)
  return EVALUATING.has(node.type)
}

function valueOf(word: CommandArgument): Word {
  if (word.type === 'Assignment') return undefined
  return isLiteral(word) ? word.value : undefined
}

function isLiteral(node: SyntaxNode): boolean {
  let isSo = LITERAL.has(node.type)
  if (isSo) forEachChild(node, (child) => void (isSo &&= isLiteral(child)))
  return isSo
}

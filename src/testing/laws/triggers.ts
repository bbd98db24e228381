/** Finds text that makes a stage act, since laws 6 and 7 say nothing of text that it leaves alone. */
import { parseRegExpLiteral, type AST } from '@eslint-community/regexpp'
import { isText } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { asReply, PROSE } from './samples.ts'
import { complete, type Subject } from './trial.ts'

const MAX_TRIGGERS = 16
const MAX_LENGTH = 200
const SEARCHES = 'replace replaceAll includes indexOf split match matchAll search startsWith endsWith'.split(' ')
const CONVERSIONS = 'toLowerCase toUpperCase normalize trim'.split(' ')
const CHARACTERS = Array.from(
  'a1A bcdefghijklmnopqrstuvwxyzBCDEFGHIJKLMNOPQRSTUVWXYZ023456789!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~\n\té日😀',
)

/** A string in quotes, or a regular expression where a value may stand. */
const LITERAL =
  /(["'`])((?:\\.|(?!\1)[^\\\n])*)\1|(?<=[(=,:[!&|?>]\s*)\/(?![*/])(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n])+\/[a-z]*/g

/** Text that matches, leaving assertions aside. */
function example(node: AST.Node, flags: string): string {
  switch (node.type) {
    case 'Pattern':
    case 'Group':
    case 'CapturingGroup':
      return example(node.alternatives[0]!, flags)
    case 'Alternative':
      return node.elements.map((each) => example(each, flags)).join('')
    case 'Quantifier':
      return example(node.element, flags).repeat(Math.min(Math.max(node.min, Math.min(node.max, 2)), MAX_LENGTH))
    case 'Character':
      return String.fromCodePoint(node.value)
    case 'Backreference':
      return example([node.resolved].flat()[0]!, flags)
    case 'Assertion':
      return node.kind === 'lookahead' && !node.negate ? example(node.alternatives[0]!, flags) : ''
    default:
      return CHARACTERS.find((each) => new RegExp(node.raw, flags.replace(/[^uvs]/g, '')).test(each)) ?? ''
  }
}

function examplesOf(literal: string): string[] {
  try {
    const { pattern, flags } = parseRegExpLiteral(literal)
    return pattern.alternatives.map((each) => example(each, flags.raw))
  } catch {
    return [] // It only looked like a regular expression.
  }
}

/** A string whose methods report their first argument, to learn which patterns a stage searches for. */
function spyString(words: string, onSearch: (pattern: unknown) => void): string {
  const methods = [...SEARCHES, ...CONVERSIONS].map((name) => [
    name,
    (...args: unknown[]): unknown => {
      onSearch(args[0])
      const result: unknown = Reflect.apply(Reflect.get(String.prototype, name), words, args)
      return typeof result === 'string' ? spyString(result, onSearch) : result
    },
  ])
  return Object.assign(Object(words), Object.fromEntries(methods))
}

/** What the stage searches a TEXT frame for, and the literals in the source of `written`. */
export async function findTriggers(subject: Subject, written: unknown): Promise<string[]> {
  const found: string[] = []
  function onSearch(pattern: unknown): void {
    if (pattern instanceof RegExp) found.push(...examplesOf(String(pattern)))
    else if (typeof pattern === 'string') found.push(pattern)
  }
  const copy = (frame: Frame): Frame =>
    isText(frame)
      ? { type: 'TEXT', content: { text: spyString(frame.content.text, onSearch) } }
      : structuredClone(frame)
  await complete(subject, asReply(PROSE), { copy })
  for (const [literal, , quoted] of String(written).matchAll(LITERAL)) {
    found.push(...(quoted === undefined ? examplesOf(literal) : [quoted]))
  }
  return [...new Set(found)].filter(({ length }) => length > 1 && length <= MAX_LENGTH).slice(0, MAX_TRIGGERS)
}

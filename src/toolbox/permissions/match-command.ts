/** Command patterns. One that allows is read narrowly, and one that restricts is read widely. */
import { posix } from 'node:path'
import { readCommandLine, type CommandLine, type Word } from './command-line.ts'

/** `'maybe'` makes a rule that restricts ask, and keeps one that allows from applying. */
export type Match = 'yes' | 'maybe' | 'no'

export function anyOf(matches: readonly Match[]): Match {
  return matches.includes('yes') ? 'yes' : matches.includes('maybe') ? 'maybe' : 'no'
}

export function allOf(matches: readonly Match[]): Match {
  return matches.includes('no') ? 'no' : matches.includes('maybe') ? 'maybe' : 'yes'
}

const names = (list: string): Set<string> => new Set(list.split(' '))

/** They run their arguments, or a command line that one of their arguments holds. */
const WRAPPERS = names(
  'env sudo doas command builtin exec nice ionice nohup time timeout stdbuf setsid chroot chrt taskset flock unshare ' +
    'nsenter strace ltrace busybox npx bunx',
)
const SHELLS = names('sh bash dash ash zsh ksh fish csh tcsh')
/** They do that too, but put the command together in ways that the line does not show. */
const COMPOSERS = names(
  'eval let source . trap alias hash enable xargs parallel watch su runuser ssh script mapfile readarray',
)
/** Their arguments are only text. Any other program may be a wrapper that is not listed here. */
const INERT = names('echo printf grep which man cat ls')
const FIND_RUNS = /^-(exec|ok)/
const MAX_DEPTH = 8

/** One simple command, and all that it may run in its turn. */
export interface Invocation {
  words: Word[]
  isWrapper: boolean
  /** It may run anything. */
  isUnclear: boolean
  inner: Invocation[]
  /** Command lines in the arguments of a program that is not known to run them, as in `git rebase -x`. */
  quoted: Invocation[]
  /** The words that may name files. */
  operands: Word[]
}

/** What is not part of a simple command, such as a redirection, makes an invocation with no words. */
export function invocationsOf(line: CommandLine, depth = 0): Invocation[] {
  const within = (words: Word[]): Invocation[] =>
    words.flatMap((word) => (word && depth < MAX_DEPTH ? invocationsOf(readCommandLine(word), depth + 1) : []))
  const commands = line.commands.map((words): Invocation => {
    const [name, ...operands] = words
    const program = programOf(name ?? '')
    const has = (pattern: RegExp): boolean => operands.some((word) => word === undefined || pattern.test(word))
    const composes =
      COMPOSERS.has(program) ||
      (program === 'find' && has(FIND_RUNS)) ||
      (program === 'sudo' && has(/^-\w*[si]$|^--(shell|login)/)) ||
      (program === 'env' && has(/^-\w*S|^--s/)) ||
      (SHELLS.has(program) && !(/^-[elux]*c$/.test(operands[0] ?? '') && operands.length === 2))
    const namesShell = !INERT.has(program) && words.some((word) => SHELLS.has(programOf(word ?? '')))
    const isWrapper = composes || namesShell || WRAPPERS.has(program)
    const isUnclear = name === undefined || composes || (isWrapper && (depth >= MAX_DEPTH || words.includes(undefined)))
    const quoted = isWrapper || INERT.has(program) ? [] : within(operands.filter((word) => word?.includes(' ')))
    return { words, isWrapper, isUnclear, inner: isWrapper ? within(operands) : [], quoted, operands }
  })
  if (line.isPlain && commands.length > 0) return commands
  const { isUnclear, targets, values } = line
  const isOpen = isUnclear || values.includes(undefined) || depth >= MAX_DEPTH
  return [
    ...commands,
    { words: [], isWrapper: false, isUnclear: isOpen, inner: within(values), quoted: [], operands: targets },
  ]
}

/** A pattern is one command of literal words. A `*` may end a word, or stand last for any further words. */
export function parsePattern(pattern: string): string[] {
  const marker = '\u{E000}'
  const { commands, isPlain } = readCommandLine(pattern.replaceAll('*', marker))
  const words = commands[0]?.map((word) => word?.replaceAll(marker, '*')) ?? []
  const isWellPlaced = (word: Word, index: number): word is string =>
    word !== undefined && !word.slice(0, -1).includes('*') && (word !== '*' || index === words.length - 1)
  if (isPlain && commands.length === 1 && words.every(isWellPlaced)) return words
  throw new TypeError(`${JSON.stringify(pattern)} must be one command of plain words, such as "git log *"`)
}

/** Word for word. A file of the same name in another directory is another program. */
export function isSpelledOut(pattern: readonly string[], { words }: Invocation): boolean {
  const isOpen = pattern.at(-1) === '*'
  const fixed = isOpen ? pattern.slice(0, -1) : pattern
  if (words[0] === undefined || (isOpen ? words.length < fixed.length : words.length !== fixed.length)) return false
  // Whoever allows `find *` means a search, and not every command that it can run.
  const runs = (word: Word): boolean => FIND_RUNS.test(word ?? '')
  if (programOf(words[0]) === 'find' && words.slice(fixed.length).some(runs)) return false
  return fixed.every((expected, index) => fits(expected, words[index]))
}

/** Whether it runs the pattern's program, from any directory, with the pattern's other words among its arguments. */
export function mayRun(pattern: readonly string[], invocation: Invocation): Match {
  const { words, isWrapper, isUnclear, inner, quoted } = invocation
  const [program, ...expected] = pattern
  const at = words.findIndex((word) => word !== undefined && fits(programOf(program!), programOf(word)))
  const matches = [isUnclear ? 'maybe' : 'no', ...inner.map((each) => mayRun(pattern, each))] as Match[]
  if (quoted.some((each) => mayRun(pattern, each) === 'yes')) matches.push('maybe')
  if (at === 0 || (at > 0 && !INERT.has(words[0] ?? ''))) {
    const given = words.slice(at + 1)
    const found = expected.map((word): Match => {
      if (word === '*' || isAmong(word, given)) return 'yes'
      return given.includes(undefined) || mayBeAmong(word, given) ? 'maybe' : 'no'
    })
    matches.push(allOf([at === 0 || isWrapper ? 'yes' : 'maybe', ...found]))
  }
  return anyOf(matches)
}

/** In lower case, since some file systems find `RM` too. */
function programOf(word: string): string {
  return posix.basename(word).toLowerCase()
}

function fits(expected: string, word: Word): boolean {
  return expected.endsWith('*') ? word?.startsWith(expected.slice(0, -1)) === true : word === expected
}

/** `-rf` is also found in `-fr` and in `-r -v -f`, and `--force` in `--force=yes`. */
function isAmong(expected: string, given: readonly Word[]): boolean {
  if (given.some((word) => fits(expected, word) || word?.startsWith(`${expected}=`))) return true
  const isShort = (word: Word): boolean => /^-[a-z]+$/i.test(word ?? '')
  const letters = given.filter(isShort).join('')
  return isShort(expected) && expected.split('').every((letter) => letters.includes(letter))
}

/** An option often has other spellings: `-rf` may be `-Rf` or `--recursive --force`, and `--force` may be `-f` or `--forc`. */
function mayBeAmong(expected: string, given: readonly Word[]): boolean {
  const initials = (word: Word): string =>
    (
      /^--([a-z])|^-([a-z]+)$/i
        .exec(word ?? '')
        ?.slice(1)
        .join('') ?? ''
    ).toLowerCase()
  const isLong = (word: Word): word is string => /^--[a-z]/i.test(word ?? '')
  if (isLong(expected) && given.some((word) => isLong(word) && expected.startsWith(word))) return true
  const letters = given.map((word) => (isLong(expected) && isLong(word) ? '' : initials(word))).join('')
  const wanted = initials(expected)
  return wanted !== '' && wanted.split('').every((letter) => letters.includes(letter))
}

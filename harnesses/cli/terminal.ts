/** All output goes through here, so that text from a model or a tool never acts on the terminal. */
import { styleText } from 'node:util'

const CONTROL = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu

/** Control characters become the escapes of JSON, so JSON stays the same JSON. */
function inert(text: string): string {
  return text.replace(CONTROL, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

// A closed pipe is reported to the writer.
process.stdout.on('error', () => {})

/** Waits for the reader. False means that it has gone. */
export type Printer = (stream: NodeJS.WriteStream, text: string) => Promise<boolean>

export const printDirectly: Printer = (stream, text) =>
  new Promise((resolve) => stream.write(text, (error) => resolve(!error)))

let printer = printDirectly
let held: Parameters<Printer>[] | undefined

const print: Printer = async (...output) => (held ? held.push(output) > 0 : printer(...output))

/** Sends all output to `next`, as to a line editor that keeps it above what is being typed. */
export function printThrough(next: Printer): void {
  printer = next
}

/** Keeps output back until the function that this returns is called, so that none comes between question and answer. */
export function holdOutput(): () => void {
  const outputs: Parameters<Printer>[] = (held = [])
  return () => {
    held = undefined
    for (const output of outputs) void print(...output)
  }
}

/** Writes to stdout, and waits for the reader. False means that it has gone. */
export function write(text: string): Promise<boolean> {
  return print(process.stdout, inert(text.replaceAll('\r', '')))
}

export function oneLine(text: string, most = Infinity): string {
  const line = inert(text.slice(0, most).replace(/\s+/g, (space) => (space.includes('\n') ? ' ' : space)))
  return text.length > most ? `${line}...` : line
}

/** One line on stderr, which keeps stdout for the answer. */
export function note(text: string): void {
  void print(process.stderr, `${oneLine(text)}\n`)
}

export type Colour = 'red' | 'green' | 'cyan'

/** Whole lines on stderr, in colour where the terminal has any. */
export function noteLines(lines: readonly string[], colourOf?: (line: string) => Colour | undefined): void {
  const hasColours = process.stderr.isTTY && process.stderr.hasColors()
  function styled(line: string): string {
    const colour = hasColours && colourOf?.(line)
    return `${colour ? styleText(colour, inert(line), { validateStream: false }) : inert(line)}\n`
  }
  void print(process.stderr, lines.map(styled).join(''))
}

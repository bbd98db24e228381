/** All output goes through here, so that text from a model or a tool never acts on the terminal. */

const CONTROL = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu

/** Control characters become the escapes of JSON, so JSON stays the same JSON. */
function inert(text: string): string {
  return text.replace(CONTROL, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

// A closed pipe is reported to the writer.
process.stdout.on('error', () => {})

/** Waits for the reader. False means that it has gone. */
export function write(text: string): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(inert(text.replaceAll('\r', '')), (error) => resolve(!error)))
}

export function oneLine(text: string, most = Infinity): string {
  const line = inert(text.slice(0, most).replace(/\s+/g, (space) => (space.includes('\n') ? ' ' : space)))
  return text.length > most ? `${line}...` : line
}

let heldNotes: string[] | undefined

/** One line on stderr, which keeps stdout for the answer. */
export function note(text: string): void {
  if (heldNotes) heldNotes.push(text)
  else process.stderr.write(`${oneLine(text)}\n`)
}

/** Keeps notes off the line on which a person is typing an answer. */
export async function withoutNotes<T>(question: Promise<T>): Promise<T> {
  const held: string[] = (heldNotes = [])
  try {
    return await question
  } finally {
    heldNotes = undefined
    held.forEach(note)
  }
}

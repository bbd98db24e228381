/** Follows Markdown far enough to tell markup that a model uses from markup that it only shows. */
export interface Quoting {
  add(text: string): void
  /** Whether what comes next is in a code block, in a code span, or just after a quotation mark. */
  isQuoted(): boolean
}

export function createQuoting(): Quoting {
  /** The backticks or tildes that opened the code. */
  let opening = ''
  /** The backticks or tildes at the end of the text, which more may follow. */
  let run = ''
  let last = ''

  function openingAfterRun(): string {
    if (opening === '') return run.startsWith('`') || run.length >= 3 ? run : ''
    return run === opening || (opening.length >= 3 && run.startsWith(opening)) ? '' : opening
  }

  function add(text: string): void {
    for (const char of text) {
      if (run !== '' && char !== last) [opening, run] = [openingAfterRun(), '']
      if (char === '`' || char === '~') run += char
      else if (char === '\n' && opening.length < 3) opening = ''
      last = char
    }
  }

  return { add, isQuoted: () => openingAfterRun() !== '' || /["'“‘]/.test(last) }
}

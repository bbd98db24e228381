/** Bracketed paste: the terminal marks what is pasted, so its line breaks are not taken for Enter. */
import type { Key } from 'node:readline'

export const MARK_PASTES = '\x1b[?2004h'
export const STOP_MARKING_PASTES = '\x1b[?2004l'

const MAX_INLINE_LENGTH = 1000

export interface Pastes {
  /** Says whether the key is part of a paste. */
  take(key: Key): boolean
  /** The line with each paste in place of its label. */
  expand(line: string): string
}

/** `insert` gets a short paste as it is, and any other as a label, since the line editor holds one line. */
export function createPastes(insert: (text: string) => void): Pastes {
  const byLabel = new Map<string, string>()
  let pieces: string[] | undefined

  function shown(text: string): string {
    if (text.length <= MAX_INLINE_LENGTH && !/\p{Cc}/u.test(text)) return text
    const lines = text.trimEnd().split('\n').length
    const label = `[paste ${byLabel.size + 1}: ${lines > 1 ? `${lines} lines` : `${text.length} characters`}]`
    byLabel.set(label, text)
    return label
  }

  return {
    take({ name, sequence = '' }) {
      if (name === 'paste-start') pieces ??= []
      else if (!pieces) return false
      else if (name !== 'paste-end') pieces.push(sequence)
      else {
        const text = pieces.join('').replace(/\r\n?/g, '\n')
        pieces = undefined
        insert(shown(text))
      }
      return true
    },
    expand: (line) => line.replace(/\[paste \d+: \d+ \w+\]/g, (label) => byLabel.get(label) ?? label),
  }
}

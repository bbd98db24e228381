import { diffArrays } from 'diff'
import type { Change, Edit } from './view.ts'
import { clip } from './format.ts'

const CONTEXT_CHARS = 200
const SUMMARY_CHARS = 40
const SUMMARY_EDITS = 3

/** The search for edits costs the square of this. Texts that differ by more words are one edit. */
const MAX_CHANGED_WORDS = 1000

/** Scripts that put no space between words, where each character stands alone. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`

/** The mark of words that are not kept, a word with the punctuation that ends it, white space, or one character. */
const TOKEN = new RegExp(
  String.raw`‹[\d,]+ characters?, not kept›|(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}_])+(?:[.,!?;:]+(?!\S))?|\s+|.\p{M}*`,
  'gsu',
)

/** How one text became another, word by word. */
export function diffText(was: string, is: string): Change {
  const [before, after] = [was.match(TOKEN) ?? [], is.match(TOKEN) ?? []]
  const most = Math.min(before.length, after.length)
  let [head, tail] = [0, 0]
  while (head < most && before[head] === after[head]) head++
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++
  const [removed, added] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)]
  const pieces = diffArrays(removed, added, { maxEditLength: MAX_CHANGED_WORDS }) ?? [
    { value: removed, removed: true, added: false },
    { value: added, removed: false, added: true },
  ]

  const edits: Edit[] = []
  let same = before.slice(0, head).join('')
  for (const piece of pieces) {
    const words = piece.value.join('')
    if (!piece.removed && !piece.added) {
      same += words
      continue
    }
    // A space or a sign that both happen to have does not part two edits.
    const last = /^[^\p{L}\p{N}]{0,2}$/u.test(same) ? edits.at(-1) : undefined
    const edit = last ?? { lead: shorten(same, edits.length > 0), removed: '', added: '' }
    if (!last) edits.push(edit)
    edit.removed += (last ? same : '') + (piece.removed ? words : '')
    edit.added += (last ? same : '') + (piece.added ? words : '')
    same = ''
  }
  return { edits, trail: clip(same + before.slice(before.length - tail).join(''), CONTEXT_CHARS) }
}

function shorten(lead: string, followsEdit: boolean): string {
  const kept = followsEdit ? CONTEXT_CHARS : 0
  return lead.length > kept + CONTEXT_CHARS ? `${lead.slice(0, kept)}…${lead.slice(-CONTEXT_CHARS)}` : lead
}

export function summariseChange({ edits }: Change): string {
  const shown = edits
    .slice(0, SUMMARY_EDITS)
    .map(({ removed, added }) => `"${clip(removed, SUMMARY_CHARS)}" became "${clip(added, SUMMARY_CHARS)}"`)
  return [...shown, ...(edits.length > shown.length ? [`and ${edits.length - shown.length} more`] : [])].join(', ')
}

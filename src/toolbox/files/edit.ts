export interface Edit {
  old_string: string
  new_string: string
  replace_all?: boolean
}

const toLf = (text: string): string => text.replaceAll('\r\n', '\n')

/**
 * Replaces text, and leaves every other character as it was. LF and CRLF match each other,
 * and new lines end as the line that they go into does.
 */
export function applyEdit(source: string, edit: Edit, maxLength: number): { text: string; count: number } {
  const [haystack, needle, replacement] = [toLf(source), toLf(edit.old_string), toLf(edit.new_string)]
  const matches = occurrences(haystack, needle)
  if (matches.length === 0)
    throw new Error('old_string was not found. Read the file, and copy the text with its white space.')
  if (matches.length > 1 && !edit.replace_all) {
    const [one, other] = matches.slice(0, 2).map((at) => haystack.slice(0, at).split('\n').length)
    throw new Error(
      `old_string is ambiguous: it matches ${matches.length} times, first at lines ${one} and ${other}. ` +
        'Add text around it, or set replace_all.',
    )
  }

  const inSource = createOffsetMap(source)
  const lineEndAt = createLineEnds(source)
  let text = ''
  let copied = 0
  let count = 0
  let free = 0
  for (const at of matches) {
    if (at < free) continue
    free = at + needle.length
    const start = inSource(at)
    text += source.slice(copied, start) + replacement.replaceAll('\n', lineEndAt(start))
    if (text.length > maxLength) throw new Error(`The file would be larger than the limit of ${maxLength} bytes.`)
    copied = inSource(free)
    count++
  }
  return { text: text + source.slice(copied), count }
}

/** Where `needle` starts, overlaps included. Knuth-Morris-Pratt, since `indexOf` is quadratic on repetitive text. */
function occurrences(haystack: string, needle: string): number[] {
  const fallback = new Uint32Array(needle.length + 1)
  function advance(matched: number, code: number): number {
    while (matched > 0 && code !== needle.charCodeAt(matched)) matched = fallback[matched]!
    return code === needle.charCodeAt(matched) ? matched + 1 : 0
  }
  for (let at = 1; at < needle.length; at++) fallback[at + 1] = advance(fallback[at]!, needle.charCodeAt(at))

  const starts: number[] = []
  for (let at = 0, matched = 0; at < haystack.length; at++) {
    matched = advance(matched, haystack.charCodeAt(at))
    if (matched === needle.length) starts.push(at + 1 - matched)
  }
  return starts
}

/** From rising offsets in the LF form of `source` to offsets in `source` itself. */
function createOffsetMap(source: string): (offset: number) => number {
  let passed = 0
  let next = source.indexOf('\r\n')
  return (offset) => {
    for (; next >= 0 && next < offset + passed; passed++) next = source.indexOf('\r\n', next + 2)
    return offset + passed
  }
}

/** How the line at each rising offset ends. A last line with no end follows the one before it. */
function createLineEnds(source: string): (offset: number) => string {
  const last = source.lastIndexOf('\n')
  let next = -1
  return (offset) => {
    if (next < offset) next = offset > last ? last : source.indexOf('\n', offset)
    return source[next - 1] === '\r' ? '\r\n' : '\n'
  }
}

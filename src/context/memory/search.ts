/** Ranking facts against a question. */

/** Words that most facts or most questions have. In other languages such words only count for little. */
const STOP_WORDS = new Set(
  `a about am an and are as at be but by can could did do does for from had has have how i if in is it me my no not of
  on or please should so that the their them they this to user user's was we were what when where which who why will
  with would you your`.split(/\s+/),
)

/** It finds the words of languages that are written without spaces too. */
let segmenter: Intl.Segmenter | undefined

function words(text: string): string[] {
  segmenter ??= new Intl.Segmenter('en', { granularity: 'word' })
  return [...segmenter.segment(text)].flatMap(({ segment, isWordLike }) => (isWordLike ? segment : []))
}

function toTerm(word: string): string | null {
  const lower = word.toLowerCase().replace('’', "'")
  return STOP_WORDS.has(lower) ? null : lower.replace(/(?<=...)'?s$/, '')
}

/** The facts that share words with the query, best first. */
export async function rankByWords<Item extends { text: string }>(items: Item[], query: string): Promise<Item[]> {
  const { default: MiniSearch } = await import('minisearch')
  const index = new MiniSearch({ fields: ['text'], tokenize: words, processTerm: toTerm })
  index.addAll(items.map(({ text }, id) => ({ id, text })))
  const hits = index.search(query, { prefix: (term) => term.length > 3, fuzzy: (term) => term.length > 5 && 0.2 })
  return hits.map(({ id }) => items[id as number]!)
}

/** The facts whose vectors point the query's way, nearest first. */
export function rankByVector<Item extends { vector?: number[] }>(items: Item[], query: number[]): Item[] {
  const dot = (a: number[], b: number[]): number => a.reduce((total, value, index) => total + value * b[index]!, 0)
  return items
    .flatMap((item) => {
      const { vector } = item
      const score = vector?.length === query.length ? dot(vector, query) / Math.sqrt(dot(vector, vector)) : 0
      return score > 0 ? { item, score } : []
    })
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item)
}

/** Takes from each ranking in turn. */
export function interleave<Item>(first: Item[], second: Item[]): Item[] {
  const longer = first.length > second.length ? first : second
  return [...new Set(longer.flatMap((_, index) => [first[index] ?? [], second[index] ?? []].flat() as Item[]))]
}

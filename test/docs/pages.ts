/** The manual's pages, and the programs and links in them. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

export const filesIn = (folder: string, ending: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name))

/** `root` is the repository, or an installed package. */
export const pagesIn = (root: string) => [
  ...filesIn(join(root, 'docs'), '.md'),
  ...['README.md', 'CHANGELOG.md'].map((name) => join(root, name)),
]

const FENCE = /^```(\w*)\n(.*?)^```/gms

/** A `ts` block whose first line is a comment such as `// shop.ts` is a file that the reader saves. */
export function blocksOf(page: string) {
  const text = readFileSync(page, 'utf8')
  return [...text.matchAll(FENCE)].map(({ 1: language, 2: code = '', index }) => ({
    language,
    code,
    line: text.slice(0, index).split('\n').length,
    file: language === 'ts' ? /^\/\/ ([\w.-]+\.ts)\n/.exec(code)?.[1] : undefined,
  }))
}

/** Each `sh` block that runs the page's own files or an installed example, and the output that a `text` block after it promises. */
export function commandsOf(page: string) {
  const blocks = blocksOf(page)
  const programs = ['node_modules/it-harness/docs/examples', ...blocks.flatMap(({ file }) => (file ? ` ${file}` : []))]
  return blocks.flatMap(({ language, code }, index) => {
    if (language !== 'sh' || !programs.some((program) => code.includes(program))) return []
    const next = blocks[index + 1]
    return [{ command: code, output: next?.language === 'text' ? next.code : undefined }]
  })
}

const proseOf = (page: string) => readFileSync(page, 'utf8').replace(FENCE, '')

export const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }))

/** As GitHub makes them: a title that comes again gets a number. */
export function anchorsFor(titles: string[]) {
  const slugs = titles.map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length
    return earlier === 0 ? slug : `${slug}-${earlier}`
  })
}

export function deadLinks(root: string) {
  const pages = pagesIn(root)
  const anchors = new Map(pages.map((page) => [page, anchorsFor(proseOf(page).match(/(?<=^#+ ).*/gm) ?? [])]))
  return pages
    .flatMap(linksOf)
    .filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchors.get(target)?.includes(anchor)))
}

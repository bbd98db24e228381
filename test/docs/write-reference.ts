/** Writes docs/api from the public declarations and their comments. `--check` only says whether it is up to date. */
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { isCallable, readApi, type Api } from '../package/api.ts'
import { anchorsFor } from './pages.ts'

type Entry = Api['entries'][number]
type Item = Entry['declarations'][number]

const FOLDER = 'docs/api'
const NOTICE = '<!-- Generated from the source by `npm run docs:api`. Edit the comments there. -->'
const GROUPS = ['Functions', 'Constants', 'Types']

const groupOf = (item: Item) => (isCallable(item) ? 'Functions' : item.text.startsWith('const') ? 'Constants' : 'Types')

function layOut({ name, declarations }: Entry) {
  const groups = GROUPS.map((title) => ({
    title,
    items: declarations.filter((each) => groupOf(each) === title),
  })).filter(({ items }) => items.length > 0)
  const headings = groups.flatMap(({ title, items }) => [{ name: title }, ...items])
  const anchors = anchorsFor([name, ...headings.map((each) => each.name)]).slice(1)
  const anchorOf = (item: Item) => anchors[headings.indexOf(item)]!
  return { name, file: `${name.split('/').at(-1)}.md`, declarations, groups, anchorOf }
}

type Page = ReturnType<typeof layOut>

const pages = readApi({ comments: true }).entries.map(layOut)

const linkTo = (item: Item, page: Page, from?: Page) =>
  `[\`${item.name}\`](${page === from ? '' : page.file}#${page.anchorOf(item)})`

/** Where two entry points export one name, the page's own comes first. */
function typesIn(item: Item, from: Page) {
  const words = new Set(item.text.replace(/\/\*\*.*?\*\/|'[^']*'/gs, '').match(/\b[A-Z]\w*\b(?!\??:)/g))
  words.delete(item.name)
  return [...words].flatMap((word) => {
    const page = [from, ...pages].find(({ declarations }) => declarations.some(({ name }) => name === word))
    return page
      ? [
          linkTo(
            page.declarations.find(({ name }) => name === word)!,
            page,
            from,
          ),
        ]
      : []
  })
}

const fenced = (code: string) => `\`\`\`ts\n${code.trim()}\n\`\`\``

function section(item: Item, page: Page) {
  const [prose, ...examples] = item.comment.split(/^@example\b/m)
  const types = typesIn(item, page)
  return [
    `### ${item.name}`,
    prose?.trim(),
    fenced(item.text.replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2))),
    types.length > 0 && `See ${types.join(', ')}.`,
    ...examples.map((example) => `Example:\n\n${fenced(example)}`),
  ]
}

const markdown = (parts: (string | false | undefined)[]) => `${[NOTICE, ...parts].filter(Boolean).join('\n\n')}\n`

const files = new Map(
  pages.map((page) => [
    page.file,
    markdown([
      `# ${page.name}`,
      '[All entry points](README.md)',
      ...page.groups.flatMap(({ title, items }) => [
        `## ${title}`,
        items.map((item) => linkTo(item, page, page)).join(', '),
        ...items.flatMap((item) => section(item, page)),
      ]),
    ]),
  ]),
)
files.set(
  'README.md',
  markdown([
    '# API reference',
    "The functions of each entry point. Its page also has the constants and types, with each option's default.",
    ...pages.flatMap((page) => [
      `## [${page.name}](${page.file})`,
      page.declarations
        .filter(isCallable)
        .map((item) => linkTo(item, page))
        .join(', '),
    ]),
  ]),
)

if (process.argv.includes('--check')) {
  for (const [name, text] of files) {
    const path = join(FOLDER, name)
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue
    console.error(`${path} is out of date. Run: npm run docs:api`)
    process.exitCode = 1
  }
} else {
  rmSync(FOLDER, { recursive: true, force: true })
  mkdirSync(FOLDER)
  for (const [name, text] of files) writeFileSync(join(FOLDER, name), text)
}

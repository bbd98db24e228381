import type { ModelRequest } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { mockProvider, type Reply } from 'it-harness/testing'
import { fileTools } from 'it-harness/tools'
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { printText, report } from './print.ts'
import { write } from './terminal.ts'
import { parse } from './usage.ts'

const FILES = {
  'release.md': '# Release\nThe build is green.\nTODO: write the upgrade notes\n',
  'garden.md': '# Garden\nTODO: order bulbs\nTODO: mend the gate\n',
}
const PROMPT = 'Gather every TODO in these notes into todo.md.'

function saying(words: string, ...calls: NonNullable<Reply['calls']>): Reply {
  return { text: words.split(/(?<= )/), calls, delayMs: process.stdout.isTTY ? 40 : 0 }
}

function lastResults({ messages }: ModelRequest): string {
  return messages
    .at(-1)!
    .content.map((block) => (block.type === 'tool_result' ? (block.output as string) : ''))
    .join('\n')
}

/** Each reply is made from what the tools really gave. */
function scriptedProvider(): ReturnType<typeof mockProvider> {
  return mockProvider(
    saying('I will see what is here.', { name: 'list_files' }),
    { error: { status: 529, message: 'The provider is overloaded (a scripted fault)' } },
    (request) => {
      const paths = lastResults(request).match(/\w+\.md/g) ?? []
      return saying('I will read them all at once.', ...paths.map((path) => ({ name: 'read_file', input: { path } })))
    },
    (request) => {
      const tasks = [...lastResults(request).matchAll(/TODO: (.*)/g)].map(([, task]) => `- [ ] ${task}\n`)
      return saying(`I found ${tasks.length} tasks.`, {
        name: 'write_file',
        input: { path: 'todo.md', content: tasks.join('') },
      })
    },
    saying('They are all in todo.md now.'),
  )
}

export async function demo(args: string[]): Promise<number> {
  parse(args, {}, 0)
  const root = await mkdtemp(join(tmpdir(), 'it-harness-demo-'))
  try {
    for (const [name, content] of Object.entries(FILES)) await writeFile(join(root, name), content)
    await write(
      'The model in this demo is scripted. The adapter, the SDK, the loop, the tools and the files are real.\n',
    )
    await write(`\n> ${PROMPT}\n\n`)

    const model = anthropic({
      model: 'scripted',
      apiKey: 'not-a-key',
      baseURL: 'http://127.0.0.1',
      fetch: scriptedProvider().fetch,
    })
    const run = agent({ model, tools: fileTools({ root }) }).run(PROMPT)
    await printText(run, (line) => write(`  ${line}\n`))
    const result = await run
    if (result.reason !== 'end') return report(result)

    await write(`\ntodo.md, as it is on disk:\n${await readFile(join(root, 'todo.md'), 'utf8')}`)
    await write('\nTo try a real model on your own files, set ANTHROPIC_API_KEY and run:\n')
    await write(
      `  npx it-harness run "List every TODO in these files." --model anthropic/claude-sonnet-5-6 --files .\n`,
    )
    return report(result)
  } finally {
    await rm(root, { recursive: true, force: true })
  }
}

import { inspectTrace } from 'it-harness/testing'
import { replaceFile } from 'it-harness/tools'
import { assertFreeForPage } from './outputs.ts'
import { oneLine, write } from './terminal.ts'
import { EXIT, parse, UsageError } from './usage.ts'

export async function inspect(args: string[]): Promise<number> {
  // parseArgs has no flag whose value is optional, so OUT is read as a second word.
  const words = args.flatMap((arg) => (arg.startsWith('--html=') ? ['--html', arg.slice('--html='.length)] : arg))
  const { values: flags, positionals } = parse(words, { html: { type: 'boolean' } }, words.includes('--html') ? 2 : 1)
  const [file] = positionals
  if (!file) throw new UsageError('Name a trace, as in it-harness inspect FILE [--html [OUT]]')
  const inspection = inspectTrace(file)
  if (!flags.html) {
    await write(inspection.timeline())
    return EXIT.ok
  }

  const page = positionals[1] ?? `${file.replace(/\.jsonl$/, '')}.html`
  await assertFreeForPage(page)
  await replaceFile(page, inspection.html(), { mode: 0o600 })
  await write(`${oneLine(page)}\n`)
  return EXIT.ok
}

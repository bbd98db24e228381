import { describeError } from 'it-harness'
import { genaiPrices, type Prices } from 'it-harness/observe'
import { inspectTrace, saveRecording, watchTrace } from 'it-harness/testing'
import { replaceFile } from 'it-harness/tools'
import { readFile } from 'node:fs/promises'
import { stopSignal } from './hosts.ts'
import { assertFreeForPage, assertFreeForRecording } from './outputs.ts'
import { oneLine, write } from './terminal.ts'
import { EXIT, parse, UsageError, wholeNumber } from './usage.ts'

const FLAGS = {
  html: { type: 'boolean' },
  watch: { type: 'boolean' },
  port: { type: 'string' },
  prices: { type: 'string' },
  recording: { type: 'string' },
  run: { type: 'string' },
} as const

export async function inspect(args: string[]): Promise<number> {
  // parseArgs has no flag whose value is optional, so OUT is read as a second word.
  const words = args.flatMap((arg) => (arg.startsWith('--html=') ? ['--html', arg.slice('--html='.length)] : arg))
  const { values: flags, positionals } = parse(words, FLAGS, words.includes('--html') ? 2 : 1)
  const [file] = positionals
  if (!file) throw new UsageError('Name a trace, as in it-harness inspect FILE [--html [OUT]]')
  if ([flags.html, flags.watch, flags.recording].filter((each) => each !== undefined).length > 1) {
    throw new UsageError('Give only one of --html, --watch and --recording')
  }
  if (flags.port !== undefined && !flags.watch) throw new UsageError('--port needs --watch')
  if (flags.run !== undefined && flags.recording === undefined) throw new UsageError('--run needs --recording OUT')

  if (flags.recording !== undefined) {
    await assertFreeForRecording(flags.recording)
    await saveRecording(file, flags.recording, { run: wholeNumber(flags.run, '--run') })
    await write(`${oneLine(flags.recording)}\n`)
    return EXIT.ok
  }

  const prices = await loadPrices(flags.prices)
  if (flags.watch) {
    const watcher = await watchTrace(file, { prices, port: wholeNumber(flags.port, '--port') })
    const stopped = stopSignal()
    await write(`Following ${oneLine(file)} at ${watcher.url}\n`)
    await stopped
    await watcher.close()
  } else if (flags.html) {
    const inspection = inspectTrace(file, { prices })
    const page = positionals[1] ?? `${file.replace(/\.jsonl$/, '')}.html`
    await assertFreeForPage(page)
    await replaceFile(page, inspection.html(), { mode: 0o600 })
    await write(`${oneLine(page)}\n`)
  } else await write(inspectTrace(file, { prices }).timeline())
  return EXIT.ok
}

/** The file's prices, and then the published ones if their optional package is installed. */
async function loadPrices(file: string | undefined): Promise<Prices | undefined> {
  let own: Prices | undefined
  try {
    if (file !== undefined) own = JSON.parse((await readFile(file, 'utf8')).trim()) as Prices
  } catch (thrown) {
    throw new UsageError(`--prices ${file} did not load as JSON: ${describeError(thrown)}`)
  }
  return genaiPrices(own).catch(() => own)
}

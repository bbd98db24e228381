/** What it-harness promises of itself. Each check gives rows of what was measured, the figure and the target. */
import { figuresFrom, median } from './processes.js'
import { makeTree } from './source-tree.js'

const TIMEOUT_S = 300

const verdict = (isMet, target) => (isMet ? target : `MISSES: ${target}`)

async function once({ url }, script, job) {
  const figures = await figuresFrom(script, { url, protocol: 'anthropic', ...job }, { timeoutS: TIMEOUT_S })
  if (!figures) throw new Error(`${script} took over ${TIMEOUT_S} s`)
  return figures
}

/** The median figures of each job. The jobs take turns. */
async function medians(options, script, ...jobs) {
  const taken = jobs.map(() => [])
  for (let round = 0; round < options.samples; round++) {
    for (const [at, job] of jobs.entries()) taken[at].push(await once(options, script, job))
  }
  return taken.map((all) =>
    Object.fromEntries(Object.keys(all[0]).map((key) => [key, median(all.map((figures) => figures[key]))])),
  )
}

async function stalled(options) {
  const [{ heapKb, buffersKb }] = await medians(options, 'probes/stalled.js', {})
  const figure = `${heapKb.toFixed(0)} KB, and ${buffersKb.toFixed(0)} KB of buffers`
  return [['Heap growth under a stalled reader', figure, verdict(heapKb < 1024, 'under 1 MB')]]
}

async function close(options) {
  const ways = ['break', 'cancel']
  const figures = await medians(options, 'probes/close.js', ...ways.map((how) => ({ how })))
  return figures.map(({ medianMs, slowestMs }, at) => [
    `From \`${ways[at]}\` to a closed socket`,
    `${medianMs.toFixed(1)} ms, and the slowest of ten ${slowestMs.toFixed(1)} ms`,
    verdict(slowestMs <= 10, 'within 10 ms'),
  ])
}

async function imports(options) {
  const specifiers = ['ai', 'it-harness', 'it-harness/harnesses']
  const [ai, ...ours] = await medians(options, 'probes/import.js', ...specifiers.map((specifier) => ({ specifier })))
  return ours.map(({ ms }, at) => [
    `\`import '${specifiers[at + 1]}'\``,
    `${ms.toFixed(0)} ms, ${(ms / ai.ms).toFixed(2)}× the ${ai.ms.toFixed(0)} ms of \`ai\``,
    at === 0 ? verdict(ms < ai.ms / 2, 'under 0.5×') : '',
  ])
}

async function warm(options) {
  const jobs = ['sdk', 'it-harness'].map((contender) => ({ contender }))
  const [sdk, ours] = (await medians(options, 'probes/warm.js', ...jobs)).map(({ cpuMs }) => cpuMs)
  const figure = `${ours.toFixed(0)} ms, ${(ours / sdk).toFixed(2)}× the ${sdk.toFixed(0)} ms of the bare SDK`
  return [['200 tool rounds, warm and with no network', figure, '']]
}

async function scaling(options) {
  const sizes = [
    { what: 'text deltas', size: 100_000, script: 'sample.js', jobOf: (deltas) => ({ plan: { deltas } }) },
    {
      what: 'argument bytes',
      size: 1_000_000,
      script: 'sample.js',
      jobOf: (argumentBytes) => ({ plan: { rounds: 1, argumentBytes } }),
    },
    { what: 'concurrent runs', size: 100, script: 'sample.js', jobOf: (runs) => ({ runs, plan: { rounds: 1 } }) },
    { what: 'stored turns', size: 1000, script: 'probes/stored.js', jobOf: (turns) => ({ turns }) },
  ]
  const rows = []
  for (const { what, size, script, jobOf } of sizes) {
    const jobs = [size, 10 * size].map((each) => ({ contender: 'it-harness', ...jobOf(each) }))
    const [small, large] = (await medians(options, script, ...jobs)).map(({ cpuMs }) => cpuMs)
    rows.push([
      `Ten times ${size.toLocaleString('en')} ${what}`,
      `${(large / small).toFixed(1)}× the CPU (${small.toFixed(0)} to ${large.toFixed(0)} ms)`,
      verdict(large / small <= 11, 'about 10× at most'),
    ])
  }
  return rows
}

async function compacted(options) {
  const rows = []
  for (const guard of [undefined, 'mask', 'redaction']) {
    const jobs = [30, 300].map((rounds) => ({ rounds, guard }))
    const [small, large] = (await medians(options, 'probes/compacted.js', ...jobs)).map(({ cpuMs }) => cpuMs)
    rows.push([
      `300 rounds of 50 KB against 30, with compaction${guard ? ` and \`${guard}\`` : ''}`,
      `${(large / small).toFixed(1)}× the CPU (${small.toFixed(0)} to ${large.toFixed(0)} ms)`,
      verdict(large / small <= 13, 'at most 13×'),
    ])
  }
  return rows
}

async function session(options) {
  const stores = ['memory', 'files']
  const figures = await medians(options, 'probes/long-session.js', ...stores.map((store) => ({ store })))
  return figures.flatMap(({ shortMs, longMs, warmMs, coldMs }, at) => [
    [
      `A turn of a compacted session at 10,000 turns against 1,000, in ${stores[at]}`,
      `${(longMs / shortMs).toFixed(1)}× the CPU (${shortMs.toFixed(1)} to ${longMs.toFixed(1)} ms)`,
      verdict(longMs / shortMs <= 2, 'at most 2×'),
    ],
    [
      `The longest block of the event loop at 10,000 turns, in ${stores[at]}`,
      `${warmMs.toFixed(0)} ms, and ${coldMs.toFixed(0)} ms when the session is first read`,
      verdict(Math.max(warmMs, coldMs) <= 110, 'about 100 ms at most'),
    ],
  ])
}

async function tools(options) {
  const sizeOf = (model, deferLoading) => once(options, 'probes/many-tools.js', { model, deferLoading })
  const [whole, ours] = [await sizeOf('openai/gpt-4.1', false), await sizeOf('openai/gpt-4.1', true)]
  const theirs = await sizeOf('anthropic/claude-sonnet-4-6', true)
  return [
    [
      'The first request with 300 deferred tools',
      `${ours.kb.toFixed(1)} KB, and ${whole.kb.toFixed(0)} KB when none is deferred`,
      verdict(ours.kb < 15, 'under 15 KB'),
    ],
    [
      "The same with the provider's own search",
      `${theirs.kb.toFixed(0)} KB, of which the model sees ${theirs.loadedKb.toFixed(1)} KB`,
      verdict(theirs.kb < 15, 'under 15 KB'),
    ],
  ]
}

async function grep(options) {
  const root = makeTree()
  const patterns = ['handleLogin', 'function\\s+handle\\w+']
  const figures = await medians(options, 'probes/grep.js', ...patterns.map((pattern) => ({ root, pattern })))
  return figures.map(({ toolMs, grepMs }, at) => [
    `The \`grep\` tool on 25,000 files, for \`${patterns[at]}\``,
    `${(toolMs / grepMs).toFixed(1)}× the CPU of \`grep -r\` (${toolMs.toFixed(0)} and ${grepMs.toFixed(0)} ms)`,
    verdict(toolMs / grepMs <= 5, 'within 5×'),
  ])
}

async function heap(options) {
  const { heapsMb, listeners } = await once(options, 'probes/heap.js', {})
  const figure = `${heapsMb.map((mb) => mb.toFixed(1)).join(', ')} MB, and ${listeners} listeners on the signal`
  const isFlat = heapsMb.at(-1) - heapsMb[0] < 1 && listeners === 0
  return [['Heap after 2,000, 6,000 and 10,000 runs', figure, verdict(isFlat, 'flat, within 1 MB')]]
}

export const CHECKS = { stalled, close, imports, warm, scaling, compacted, session, tools, grep, heap }

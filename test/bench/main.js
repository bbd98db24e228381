import { cpus, loadavg, totalmem, type } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { CHECKS } from './checks.js'
import { comparisonTables, sampleWorkload } from './compare.js'
import { startMock } from './processes.js'
import { CONTENDERS, WORKLOADS } from './workloads.js'

const NAMES = [...WORKLOADS.map(({ name }) => name), ...Object.keys(CHECKS)]

const USAGE = `Usage: npm run bench -- [options]

  --workloads a,b   Names, or their starts, such as "deltas". All by default:
                    ${NAMES.join(', ')}
  --contenders a,b  All by default: ${Object.keys(CONTENDERS).join(', ')}
  --samples n       Fresh processes for each figure: 5 by default
  --markdown        Prints the tables as Markdown
  --profile folder  Writes a CPU profile for each contender and workload, which adds to the figures`

function pick(given, names, what) {
  const starts = given?.split(',').map((start) => start.trim()) ?? names
  const unknown = starts.find((start) => start === '' || !names.some((name) => name.startsWith(start)))
  if (unknown !== undefined) throw new Error(`There is no ${what} "${unknown}"`)
  return names.filter((name) => starts.some((start) => name.startsWith(start)))
}

function readOptions() {
  const [string, boolean] = [{ type: 'string' }, { type: 'boolean' }]
  const { values } = parseArgs({
    options: {
      workloads: string,
      contenders: string,
      samples: string,
      profile: string,
      markdown: boolean,
      help: boolean,
    },
  })
  const samples = Number(values.samples ?? 5)
  if (!Number.isInteger(samples) || samples < 1) throw new Error('--samples must be a whole number, 1 or more')
  return {
    ...values,
    samples,
    workloads: pick(values.workloads, NAMES, 'workload'),
    contenders: pick(values.contenders, Object.keys(CONTENDERS), 'contender'),
    profile: values.profile && resolve(values.profile),
  }
}

function format({ title, head, rows }, asMarkdown) {
  if (asMarkdown) {
    const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`)
    return [`### ${title}`, '', ...lines].join('\n')
  }
  const plain = [head, ...rows].map((cells) => cells.map((cell) => cell.replaceAll('`', '')))
  const widths = head.map((_, at) => Math.max(...plain.map((cells) => cells[at].length)))
  return [
    title,
    ...plain.map((cells) =>
      cells
        .map((cell, at) => cell.padEnd(widths[at]))
        .join('  ')
        .trimEnd(),
    ),
  ].join('\n')
}

async function measure(options) {
  const results = []
  const rows = []
  for (const [at, name] of options.workloads.entries()) {
    console.error(`[${at + 1}/${options.workloads.length}] ${name}`)
    const workload = WORKLOADS.find((each) => each.name === name)
    try {
      if (workload) results.push({ workload, samples: await sampleWorkload(workload, options) })
      else rows.push(...(await CHECKS[name](options)))
    } catch (error) {
      // The figures of the others are still worth having.
      console.error(`${name} failed: ${error.message}`)
      process.exitCode = 1
    }
  }
  const checks = { title: 'Memory, latency and growth', head: ['Check', 'Figure', 'Target'], rows }
  return [...comparisonTables(results, options.contenders), checks].filter((table) => table.rows.length > 0)
}

let options
try {
  options = readOptions()
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`)
  process.exit(2)
}

if (options.help) console.log(USAGE)
else {
  const [load] = loadavg()
  const mock = await startMock()
  const tables = await measure({ ...options, url: mock.url }).finally(mock.stop)
  console.log(
    `Node ${process.versions.node} on ${type()}, ${cpus().length} cores of ${cpus()[0]?.model.trim()}, ` +
      `${Math.round(totalmem() / 2 ** 30)} GB. Medians of ${options.samples}. ` +
      `Load average ${load.toFixed(1)} at the start and ${loadavg()[0].toFixed(1)} at the end.`,
  )
  for (const table of tables) console.log(`\n${format(table, options.markdown)}`)
}

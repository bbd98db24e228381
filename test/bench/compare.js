/** Takes the samples of the workloads, and makes their tables. */
import { figuresFrom, median, SAMPLE_TIMEOUT_S } from './processes.js'
import { CONTENDERS, VARIANTS } from './workloads.js'

/** A contender that no target names gets no more samples of a workload once it has taken this long. */
const BUDGET_MS = 6000
const IN_TARGETS = ['it-harness', 'pi', 'sdk', ...VARIANTS]

/** The contenders take turns, and each round starts with the next one. Gives the samples of each. */
export async function sampleWorkload(workload, { url, contenders, samples, profile }) {
  const { name, protocol, plan, runs } = workload
  const entries = contenders.filter(workload.suits).map((contender) => ({ contender, samples: [], spentMs: 0 }))
  for (let round = 0; round < samples; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const entry = entries[(round + turn) % entries.length]
      const { contender } = entry
      if (entry.isTooSlow || (entry.spentMs > BUDGET_MS && !IN_TARGETS.includes(contender))) continue
      const profiling = ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${name}-${contender}.cpuprofile`]
      const start = performance.now()
      const figures = await figuresFrom(
        'sample.js',
        { contender, protocol, url, plan, runs },
        { nodeOptions: profile && profiling },
      )
      entry.spentMs += performance.now() - start
      if (figures) entry.samples.push(figures)
      else entry.isTooSlow = true
    }
  }
  return Object.fromEntries(entries.map(({ contender, samples }) => [contender, samples]))
}

export function comparisonTables(results, contenders) {
  const rows = results.flatMap(({ workload: { title, targets, rssTargets }, samples }) => {
    const row = (label, figure, unit, limits) => {
      const values = (contender) => samples[contender]?.map((sample) => sample[figure])
      return { label, unit, targets: limits, values }
    }
    const memory = rssTargets ? [row(`${title}: peak RSS`, 'rssMb', 'MB', rssTargets)] : []
    return [row(title, 'cpuMs', 'ms', targets), ...memory]
  })
  const others = contenders.filter((contender) => contender !== 'it-harness' && !VARIANTS.includes(contender))
  return [
    {
      title: 'it-harness against its targets',
      head: ['Workload', 'it-harness (range)', 'Against the bare SDK', 'Against pi', 'Against the default agent'],
      rows: rows.flatMap((row) =>
        ['it-harness', ...VARIANTS]
          .filter((ours) => row.values(ours)?.length)
          .map((ours) => [
            ours === 'it-harness' ? row.label : `${row.label}, ${CONTENDERS[ours]}`,
            withRange(row, ours),
            ...['sdk', 'pi', 'it-harness'].map((peer) => ratio(row, ours, peer)),
          ]),
      ),
    },
    {
      title: 'The other contenders, with the multiple of the bare SDK',
      head: ['Workload', ...others.map((contender) => CONTENDERS[contender])],
      rows: rows.map((row) => [row.label, ...others.map((contender) => cell(row, contender))]),
    },
  ]
}

const whole = (value) => Math.round(value).toLocaleString('en')

function withRange({ values, unit }, contender) {
  const ours = values(contender)
  return `${whole(median(ours))} ${unit} (${whole(Math.min(...ours))} to ${whole(Math.max(...ours))})`
}

function ratio({ values, targets }, ours, peer) {
  if (ours === peer || !values(peer)?.length) return '-'
  const value = median(values(ours)) / median(values(peer))
  const target = targets?.[ours]?.[peer]
  return `${value.toFixed(2)}×${target ? ` (${value <= target ? 'within' : 'MISSES'} ${target}×)` : ''}`
}

function cell({ values, unit }, contender) {
  if (!values(contender)) return '-'
  if (values(contender).length === 0) return `over ${SAMPLE_TIMEOUT_S} s`
  const value = median(values(contender))
  const multiple = contender !== 'sdk' && values('sdk')?.length && value / median(values('sdk'))
  return `${whole(value)} ${unit}${multiple ? `, ${multiple.toFixed(multiple < 10 ? 2 : 0)}×` : ''}`
}

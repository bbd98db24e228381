/** The inspector's page. Its code and style are strings, so that `tsc` alone builds the package. */
import { createHash } from 'node:crypto'
import type { RunView } from '../steps.ts'
import { CHART } from './chart.ts'
import { PANELS } from './panels.ts'
import { STYLE } from './style.ts'

export interface PageContent {
  title: string
  start: number
  end: number
  totals: Record<string, string>
  runs: RunView[]
}

const SCRIPT = `'use strict'\n${CHART}\n${PANELS}`

const POLICY = `default-src 'none'; script-src ${hashOf(SCRIPT)}; style-src ${hashOf(STYLE)}; base-uri 'none'; form-action 'none'`

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`
}

/** All that came from the trace is in one block of JSON, and the script shows it as text alone. */
export function renderPage(content: PageContent): string {
  const json = JSON.stringify(toData(content)).replaceAll('<', '\\u003c')
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>it-harness trace</title>
<style>${STYLE}</style>
<header><h1></h1><dl id="totals"></dl></header>
<section id="timeline" class="card">
  <div class="toolbar">
    <ul id="legend"></ul>
    <input id="run" type="number" min="1" placeholder="All runs" aria-label="Run" title="The number of one run">
    <button id="in" aria-label="Zoom in">+</button>
    <button id="out" aria-label="Zoom out">−</button>
    <button id="fit">Fit</button>
  </div>
  <div id="lanes"><canvas role="img" aria-label="Timeline. The lists below hold the same facts."></canvas></div>
</section>
<main>
  <section class="card"><nav class="toolbar" id="tabs"></nav><div id="list" tabindex="0"><div id="rows"></div></div></section>
  <aside id="details" class="card" aria-live="polite"></aside>
</main>
<script type="application/json" id="data">${json}</script>
<script>${SCRIPT}</script>
</html>
`
}

/** A frame that many lanes saw is stored once. */
function toData({ runs, ...rest }: PageContent): object {
  const frames = new Map<string, number>()
  function indexOf(frame: object): number {
    const json = JSON.stringify(frame)
    if (!frames.has(json)) frames.set(json, frames.size)
    return frames.get(json)!
  }
  const sightings = runs.flatMap(({ run, lanes }) =>
    [...lanes].map(([lane, seen]) => ({
      run,
      lane,
      times: seen.map(({ at }) => at),
      frames: seen.map(({ frame, withheld }) => indexOf({ ...frame, withheld })),
    })),
  )
  const steps = runs.flatMap((run) => run.steps)
  return { ...rest, steps, sightings, frames: [...frames.keys()].map((json): unknown => JSON.parse(json)) }
}

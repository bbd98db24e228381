import { createHash } from 'node:crypto'
import type { View } from '../view.ts'
import { loadBundle } from './bundle.ts'

function hashOf(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`
}

/**
 * All that came from the trace is in one block of JSON, and the script shows it as text alone.
 * With no view, the page asks its server for one. Only then may it make a request.
 */
export function renderPage(view: View | undefined): string {
  const { script, style } = loadBundle()
  const sources = `script-src ${hashOf(script)}; style-src ${hashOf(style)}; connect-src '${view ? 'none' : 'self'}'`
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; ${sources}; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>it-harness trace</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<header><h1></h1><dl id="totals"></dl></header>
<p id="notice" role="status" hidden></p>
<div id="layout">
  <section id="chooser" class="card" hidden>
    <div class="toolbar">
      <button id="all">All runs</button>
      <label><input id="failures" type="checkbox"> Failed or unfinished</label>
    </div>
    <div id="runs" role="listbox" aria-label="Runs" tabindex="0"></div>
  </section>
  <div id="work">
    <section id="timeline" class="card">
      <div class="toolbar">
        <ul id="legend"></ul>
        <button id="in" aria-label="Zoom in">+</button>
        <button id="out" aria-label="Zoom out">−</button>
        <button id="fit">Fit</button>
      </div>
      <div id="lanes"><canvas role="img" aria-label="Timeline. The lists below hold the same facts."></canvas></div>
    </section>
    <main>
      <section class="card">
        <div class="toolbar" role="search">
          <input id="search" type="search" placeholder="Search" aria-label="Search">
          <select id="kind" aria-label="Kind"></select>
          <select id="tool" aria-label="Tool"></select>
        </div>
        <nav class="toolbar" id="tabs"></nav>
        <div id="list" role="listbox" aria-label="Steps and frames" tabindex="0"></div>
      </section>
      <aside id="details" class="card" aria-live="polite"></aside>
    </main>
  </div>
</div>
<script type="application/json" id="data">${JSON.stringify(view ?? null).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</html>
`
}

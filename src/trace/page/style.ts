/** The chart takes its colours from these variables too. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f3f4f7; --card: #fff; --ink: #1b2130; --faint: #667085; --line: #e3e6ec; --band: #f8f9fb; --chosen: #e9eeff;
  --model: #4361d8; --wait: #b9c6f5; --tool: #0f8a6c; --retry: #b76a06; --failed: #d03a3a; --cancel: #d03a3a;
  --change: #a23fc4; --end: #475067; --frame: #8792a8; --reasoning: #c3b1e6; --on-bar: #fff;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1218; --card: #181c25; --ink: #e6e9f0; --faint: #96a0b5; --line: #2a303d; --band: #1c212c; --chosen: #26304d;
    --model: #8ca3ff; --wait: #39467a; --tool: #48c9a5; --retry: #f0b04f; --failed: #ff8080; --cancel: #ff8080;
    --change: #d992f2; --end: #aab3c7; --frame: #76819a; --reasoning: #6f5b9c; --on-bar: #0f1218;
  }
}
* { box-sizing: border-box }
body {
  display: flex; flex-direction: column; gap: 12px; height: 100vh; min-height: 600px; margin: 0; padding: 16px 20px;
  background: var(--page); color: var(--ink); font: 13px/1.45 system-ui, sans-serif;
}
header { display: flex; flex-wrap: wrap; gap: 8px 32px; align-items: center; justify-content: space-between }
h1 { margin: 0; font-size: 19px; overflow-wrap: anywhere }
h2 { margin: 0 0 2px; font-size: 15px; overflow-wrap: anywhere }
h3, dt { margin: 0; color: var(--faint); font-size: 10.5px; font-weight: 600; letter-spacing: .05em; text-transform: uppercase }
h3 { margin: 14px 0 4px }
dl { display: flex; flex-wrap: wrap; gap: 4px 26px; margin: 0 }
dd { margin: 0; font-size: 15px; font-weight: 600 }
p { margin: 0; color: var(--faint); overflow-wrap: anywhere }
.card { min-width: 0; border: 1px solid var(--line); border-radius: 10px; background: var(--card); overflow: hidden }
.toolbar { display: flex; flex-wrap: wrap; gap: 6px; align-items: center; padding: 8px 12px; border-bottom: 1px solid var(--line) }
input { width: 96px }
button, input { padding: 3px 10px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; font: inherit; cursor: pointer }
nav button { border-color: transparent; color: var(--faint) }
nav button[aria-pressed=true] { background: var(--chosen); color: var(--ink); font-weight: 600 }
nav small { padding: 1px 6px; border-radius: 9px; background: var(--line); font-size: 10.5px; font-weight: 400 }
#legend { display: flex; flex: 1; flex-wrap: wrap; gap: 2px 16px; margin: 0; padding: 0; color: var(--faint); font-size: 12px; list-style: none }
#legend li::before { content: ''; display: inline-block; width: 10px; height: 10px; margin: 0 6px -1px 0; border-radius: 3px; background: var(--colour) }
#timeline { flex: none }
#lanes { max-height: 48vh; overflow: hidden auto }
canvas { display: block; width: 100%; touch-action: pan-y }
main { display: grid; flex: 1; grid-template-columns: 3fr 2fr; gap: 12px; min-height: 0 }
main section { display: flex; flex-direction: column }
#list { flex: 1; overflow-y: auto; outline-offset: -2px }
#rows { position: relative }
.row {
  position: absolute; display: flex; gap: 10px; align-items: center; width: 100%; height: 26px; padding: 0 12px;
  white-space: nowrap; cursor: pointer;
}
.row:hover { background: var(--band) }
.row.chosen { background: var(--chosen) }
.row time { flex: 0 0 58px; color: var(--faint); font-variant-numeric: tabular-nums; text-align: right }
.row i { flex: 0 0 auto; min-width: 54px; max-width: 30%; overflow: hidden; color: var(--colour); font-size: 11px; font-style: normal; font-weight: 700; text-transform: uppercase }
.row b { flex: none; max-width: 35%; overflow: hidden; font-weight: 600; text-overflow: ellipsis }
.row b:empty { display: none }
.row span { overflow: hidden; color: var(--faint); text-overflow: ellipsis }
#details { padding: 12px 16px; overflow-y: auto }
#details button { margin-top: 6px }
pre { margin: 0; padding: 8px 10px; border-radius: 6px; background: var(--band); font: 12px/1.55 var(--mono); white-space: pre-wrap; overflow-wrap: anywhere }
del, ins { border-radius: 3px; text-decoration: none }
del { background: color-mix(in srgb, var(--failed) 22%, transparent) }
ins { background: color-mix(in srgb, var(--tool) 24%, transparent) }
@media (max-width: 800px) {
  body { height: auto }
  main { grid-template-columns: 1fr }
  #list { flex: none; height: 320px }
}
`

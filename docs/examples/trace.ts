import { stage, text } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, inspectTrace, scripted, traceTo } from 'it-harness/testing'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const folder = mkdtempSync(join(tmpdir(), 'trace-'))
const file = join(folder, 'run.jsonl')
const clock = fakeClock()
const trace = traceTo(file, { capture: true, clock })

const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
const helper = agent({
  model: scripted({ error: { status: 529, message: 'Overloaded' } }, 'Hello.'),
  stages: [shout, trace.tap('shout')],
  extensions: [trace],
  retry: { clock, random: () => 1 },
})
await clock.run(helper.run('Hi'))
await helper.close()

console.log(inspectTrace(file).timeline())
rmSync(folder, { recursive: true })

// Output:
// Duration: 500 ms
// First token: 500 ms
// Model calls: 2
// Tool calls: 0
// Retries: 1
// Frames: 12
//
// Run 1: model → shout → output
//     0 ms │█                   │ model  scripted  [failed]  0 ms · overloaded
//     0 ms │┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄ │ retry  waits 500 ms · Overloaded
//   500 ms │                   █│ model  scripted  0 ms · first token 0 ms · end
//   500 ms │                   ◆│ change model → shout  "Hello." became "HELLO."
//   500 ms │                   ◆│ end    END · end

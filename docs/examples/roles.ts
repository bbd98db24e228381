import { generateText } from 'it-harness/harnesses'
import { catalogue, type Checkpoints, type TaskSnapshot } from 'it-harness/models'
import { scripted } from 'it-harness/testing'

const models = catalogue(
  [
    { alias: 'quick', model: 'anthropic/claude-haiku-5-5' },
    { alias: 'deep', model: 'anthropic/claude-opus-5-6', fallback: 'quick' },
  ],
  {
    roles: { writer: { standard: 'quick', high: 'deep' } },
    // Leave `build` out to call the real models.
    build: ({ alias }) => scripted(() => `written by ${alias}`),
  },
)

const saved = new Map<string, TaskSnapshot>()
const checkpoints: Checkpoints = { save: (id, snapshot) => saved.set(id, snapshot), load: (id) => saved.get(id) }

async function write(chapters: string[]): Promise<void> {
  let task = await models.scope().task('book', checkpoints).restore()
  for (const chapter of chapters) {
    if (task.state.completed.includes(chapter)) continue
    const scope = chapter === 'ending' ? task.escalate() : task
    console.log(`${chapter}: ${await generateText(`Write the ${chapter}.`, { model: scope.model('writer') })}`)
    task = await task.complete(chapter).checkpoint()
  }
}

await write(['opening'])
await write(['opening', 'middle', 'ending']) // It goes on from the checkpoint.

// Output:
// opening: written by quick
// middle: written by quick
// ending: written by deep

import { start } from 'it-harness'
import { behaviourTree } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'

const triage = behaviourTree({
  actions: { classify: scripted('bug'), fix: scripted({ error: 'Busy' }, 'Patched.'), reply: scripted('Thanks!') },
  conditions: { isBug: ({ kind }) => kind === 'bug' },
  tree: {
    type: 'sequence',
    children: [
      { type: 'action', name: 'classify', prompt: 'A bug or a question? {{input}}', saveAs: 'kind' },
      {
        type: 'selector',
        children: [
          {
            type: 'sequence',
            children: [
              { type: 'condition', name: 'isBug' },
              { type: 'retry', times: 2, child: { type: 'action', name: 'fix' } },
            ],
          },
          { type: 'action', name: 'reply' },
        ],
      },
    ],
  },
})

const { text, output } = await start(triage, 'It crashes on save.')
console.log(text, output)

// Output:
// Patched. { input: 'It crashes on save.', kind: 'bug' }

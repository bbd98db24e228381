import { execFile } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { mockProvider } from '../../support/mock.ts'
import { cleanUp, folder, later } from '../support.ts'
import { assertOffline } from './offline.ts'

assertOffline()
const [home, project] = [folder(), folder()]
const path = join(project, 'a.txt')
writeFileSync(path, 'one')

const edit = (from: string, to: string) => ({
  reasoning: 'Hm.',
  calls: [{ name: 'edit_file', input: { path: 'a.txt', old_string: from, new_string: to } }],
})
const provider = mockProvider(edit('one', 'two'), 'Edited.', edit('two', 'three'), 'Refused.')
const server = await provider.listen()
later(server.close)

const flags = `--model compatible/scripted --base-url ${server.url} --files . --write --ask edits`
const agent = `"${process.execPath}" "${process.argv[2]}" acp ${flags}`

/** Gives the messages of the protocol, as acpx prints them. */
function acpx(...args: string[]) {
  const program = fileURLToPath(new URL('node_modules/.bin/acpx', import.meta.url))
  const options = { cwd: project, env: { PATH: process.env.PATH, HOME: home } }
  return new Promise<any[]>((resolve, reject) => {
    execFile(process.execPath, [program, '--agent', agent, '--format', 'json', ...args], options, (error, stdout) => {
      if (stdout === '') return reject(error)
      resolve(
        stdout
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
      )
    }).stdin!.end()
  })
}

const story = (messages: any[]) =>
  messages.flatMap(({ method, params, result }) => {
    if (method === 'session/request_permission') return 'asked'
    return result?.stopReason ?? params?.update?.status ?? params?.update?.content?.text ?? []
  })

try {
  const allowed = await acpx('--approve-all', 'exec', 'Edit it')
  assert.equal(story(allowed), [
    'Hm.',
    'pending',
    'in_progress',
    'asked',
    'in_progress',
    'completed',
    'Edited.',
    'end_turn',
  ])
  const { toolCall } = allowed.find(({ method }) => method === 'session/request_permission').params
  assert.equal(toolCall.content, [{ type: 'diff', path, oldText: 'one', newText: 'two' }])

  assert.equal(story(await acpx('--deny-all', 'exec', 'Again')).slice(-4), ['asked', 'failed', 'Refused.', 'end_turn'])
  assert.is(readFileSync(path, 'utf8'), 'two')
} finally {
  await cleanUp()
}
console.log('Passed')

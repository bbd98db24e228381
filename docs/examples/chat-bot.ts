// A chat bot with one session for each thread. A message that arrives during a run steers that run.
import { EventEmitter, once } from 'node:events'
import { textOf, tool, type RunHandle } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'

// In place of a slow booking service: it answers when the script at the end lets it.
const service = new EventEmitter()
const findTable = tool({
  name: 'find_table',
  inputSchema: { type: 'object' },
  async execute(_, { signal }) {
    const answered = once(service, 'answer', { signal })
    service.emit('asked')
    await answered
    return 'There is room at 19:00.'
  },
})

// In place of a real model: it looks for a table when asked, and otherwise repeats all that the user has said.
const model = scripted(({ messages }) => {
  if (textOf(messages.at(-1)!).startsWith('Book')) return { calls: [{ name: 'find_table' }] }
  const heard = messages.filter(({ role }) => role === 'user').map(textOf)
  return `I heard: ${heard.join(' / ')}`
})

const bot = agent({ model, tools: [findTable], sessions: memorySessions() })
const running = new Map<string, RunHandle>()

/** Call this from your chat platform's handler. */
async function onMessage(thread: string, words: string): Promise<void> {
  // steer() is false once a run is ending. The message then starts the next run, which waits for the session.
  if (running.get(thread)?.steer(words)) return
  const run = bot.run(words, { session: thread })
  running.set(thread, run)
  const { text, errorMessage } = await run
  if (running.get(thread) === run) running.delete(thread)
  console.log(`#${thread} ${errorMessage ?? text}`)
}

const asked = once(service, 'asked')
const booking = onMessage('dinner', 'Book a table for two.')
await asked
await onMessage('dinner', 'Make it four.')
await onMessage('lunch', 'Are you open?')
service.emit('answer')
await booking
await onMessage('dinner', 'Thanks.')

// Output:
// #lunch I heard: Are you open?
// #dinner I heard: Book a table for two. / Make it four.
// #dinner I heard: Book a table for two. / Make it four. / Thanks.

// From speech to an agent to speech, with an interruption: `voice.ts [caller.wav] [reply.wav]`.
// The server is scripted. It takes any sound for speech and answers with a tone.
import { existsSync, mkdtempSync, readFileSync, realpathSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { audio, isText, isToolCall, param, sleep, textOf, tool, type Frame } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { openaiRealtime, sentences } from 'it-harness/realtime'
import { memorySessions, readSession } from 'it-harness/sessions'
import { mockRealtime } from 'it-harness/testing'
import { replaceFile } from 'it-harness/tools'
import wavefile from 'wavefile'

const [
  input = new URL('data/caller.wav', import.meta.url),
  output = join(mkdtempSync(join(tmpdir(), 'voice-')), 'reply.wav'),
] = process.argv.slice(2)
if (existsSync(output) && realpathSync(output) === realpathSync(input)) throw new Error('Give the reply another name')

/** One utterance, as 16-bit mono at 24 kHz, with the silence that ends a turn. */
function speechIn(file: string | URL): Frame[] {
  const wav = new wavefile.WaveFile(readFileSync(file))
  wav.toBitDepth('16')
  wav.toSampleRate(24_000)
  const [firstChannel] = [wav.getSamples(false, Int16Array)].flat()
  return [audio(new Uint8Array(firstChannel!.buffer)), audio(new Uint8Array(48 * 600))]
}

const server = await mockRealtime({
  transcripts: ['What is the weather in Oslo?', 'Thanks, that is enough.'],
  replies: [
    { calls: [{ name: 'weather', input: { city: 'Oslo' } }] },
    'It is snowing. Tomorrow brings more snow, and the day after that too.',
    'You are welcome. Goodbye!',
  ],
})
const weather = tool({ name: 'weather', inputSchema: { type: 'object' }, execute: () => 'Snow' })
const sessions = memorySessions()

const voice = openaiRealtime({ model: 'gpt-realtime', baseURL: server.url })
voice.sink.use((model) => agent({ model, tools: [weather], sessions }))
for (const frame of [param('session', 'call'), ...speechIn(input)]) voice.sink.write(frame)

const played: Buffer[] = []
for await (const frame of sentences()(voice.source)) {
  if (frame.type === 'MESSAGE') console.log('Caller:', textOf(frame.content))
  if (isToolCall(frame)) console.log('Tool:', frame.content.name)
  if (isText(frame)) console.log('Agent:', frame.content.text.trim())
  if (frame.type === 'ABORT') console.log(`(${frame.content.reason})`)
  if (frame.type === 'AUDIO' && played.push(Buffer.from(frame.content.data, 'base64')) === 5) await talkOver()
}

/** The caller speaks while the fifth piece is playing. It plays until the server has heard of the interruption. */
async function talkOver(): Promise<void> {
  voice.sink(speechIn(input))
  while (!server.connections[0]!.events.some(({ type }) => type === 'conversation.item.truncate')) await sleep(5)
}

const reply = new wavefile.WaveFile()
const samples = new Int16Array(new Uint8Array(Buffer.concat(played)).buffer)
reply.fromScratch(1, 24_000, '16', samples)
await replaceFile(output, reply.toBuffer())
console.log(`Wrote ${samples.length / 24} ms of sound`)
console.error(`The reply is in ${output}`)
console.log('Stored:', textOf((await readSession(sessions, 'call')).messages[3]!))
await server.close()

// Output:
// Caller: What is the weather in Oslo?
// Tool: weather
// Agent: It is snowing.
// Agent: Tomorrow brings
// (The user began to speak)
// Caller: Thanks, that is enough.
// Agent: You are welcome.
// Agent: Goodbye!
// Wrote 900 ms of sound
// Stored: It is snowing. Tomorrow brings

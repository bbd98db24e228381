/** A `fetch` handler that uses web APIs alone. As a module's default export it serves on Bun, Deno and workerd. */
import { answer, end, text } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'

// In place of anthropic({ model, apiKey }), so that this runs with no key.
const model = answer(({ messages }) => [text(`This is message ${messages.length + 1}.`), end()])
const bot = agent({ model, sessions: memorySessions() })

async function fetch(request: Request): Promise<Response> {
  // In an app, make the session's id from the user who is signed in.
  const session = new URL(request.url).pathname
  const result = await bot.run(await request.text(), { session, signal: request.signal })
  return new Response(result.errorMessage ?? result.text, { status: result.error ? 500 : 200 })
}

export default { fetch }

// Two requests, to show it at work. Take these lines out to deploy it.
for (const body of ['Hello', 'Hello again']) {
  console.log(await (await fetch(new Request('http://localhost/chat-1', { method: 'POST', body }))).text())
}

// Output:
// This is message 2.
// This is message 4.

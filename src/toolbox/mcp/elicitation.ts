/** A server's questions to the user. */
import type { JsonSchema } from '../../frames/params.ts'

/** A form to fill in, or a page to visit for what must not pass through the client, such as a payment. */
export type ElicitationRequest = {
  /** The name of the server that asks. Show it, since the rest is the server's own text. */
  server: string
  message: string
  /** Fires when the answer is no longer wanted. */
  signal: AbortSignal
} & ({ mode: 'form'; schema: JsonSchema } | { mode: 'url'; url: string })

/** `content` answers a form. A field that it leaves out gets the schema's default. */
export type ElicitationAnswer =
  | { action: 'accept'; content?: Record<string, string | number | boolean | string[]> }
  | { action: 'decline' | 'cancel' }

export type Elicit = (request: ElicitationRequest) => ElicitationAnswer | Promise<ElicitationAnswer>

export type Question = { message: string } & ({ requestedSchema: object } | { url: string })

export async function elicit(
  ask: Elicit,
  server: string,
  question: Question,
  signal: AbortSignal,
): Promise<ElicitationAnswer> {
  const common = { server, message: question.message, signal }
  if ('url' in question)
    return { action: (await ask({ ...common, mode: 'url', url: webPage(question.url).href })).action }
  const answer = await ask({ ...common, mode: 'form', schema: question.requestedSchema as JsonSchema })
  return answer.action === 'accept' ? { action: 'accept', content: { ...answer.content } } : { action: answer.action }
}

/** A server chose this address, and an application will open it, so it may not name a file or a program. */
export function webPage(address: string | URL): URL {
  const url = new URL(address)
  if (!/^https?:$/.test(url.protocol))
    throw new Error(`It asks to open a ${url.protocol} address, which is no web page.`)
  return url
}

/** Refusals for a scripted model, and the messages that draw them. */
import type { Message, ModelRequest } from 'it-harness'

export const refusal = (cause?: string, limit?: number, kind = 'invalid_request') => ({
  error: { kind, status: 400, retryable: false, ...(cause && { refusal: { cause, limit } }) },
})
export const says = (text: string, ...before: object[]) =>
  ({ role: 'assistant', content: [...before, { type: 'text', text }] }) as Message
export const image = (name: string) => ({ type: 'image', mediaType: 'image/png', data: name }) as const
export const shows = (name: string): Message => ({
  role: 'user',
  content: [{ type: 'text', text: 'See.' }, image(name)],
})
export const imagesIn = (request: ModelRequest) =>
  Array.from(JSON.stringify(request).matchAll(/"data":"(\w+)"/g), ([, name]) => name)
export const holds = (request: ModelRequest, text: string) => JSON.stringify(request.messages).includes(text)

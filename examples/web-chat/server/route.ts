import { parse } from 'hono/utils/cookie'
import { chatHandler } from 'it-harness/chat'
import { agent } from 'it-harness/harnesses'
import { fileSessions } from 'it-harness/sessions'
import { model } from './model.ts'
import { ordersOf, tools, type Customer } from './shop.ts'

export const chat = chatHandler({
  agent: agent<Customer>({
    model,
    system: 'You are the support assistant of Fernwood, a shop for house plants. Be brief.',
    tools,
    sessions: fileSessions(process.env.CHATS_DIR ?? '.chats'),
  }),
  // Put your own sign-in here. Giving nothing answers 401.
  identify(request) {
    const user = parse(request.headers.get('cookie') ?? '').visitor
    return user ? { user, context: { orders: ordersOf(user) } } : undefined
  },
})

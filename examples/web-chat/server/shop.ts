/** The shop: its orders, and the tools that the agent has for them. */
import { lastingEvent, sleep, tool, type ToolContext } from 'it-harness'
import { z } from 'zod'

export interface Order {
  id: string
  item: string
  euros: number
  refunds: number
}

/** What each run is given. The model never sees it, and a tool can reach no other customer's orders. */
export interface Customer {
  orders: Order[]
}

const database = new Map<string, Order[]>()

export function ordersOf(user: string): Order[] {
  if (!database.has(user)) database.set(user, [{ id: '1042', item: 'Monstera, 80 cm', euros: 49, refunds: 0 }])
  return database.get(user)!
}

function find({ orders }: Customer, id: string): Order {
  const order = orders.find((each) => each.id === id)
  if (!order) throw new Error(`You have no order ${id}.`)
  return order
}

export const tools = [
  tool({
    name: 'trackOrder',
    description: 'Finds an order, and shows the customer where its parcel is.',
    inputSchema: z.object({ order: z.string() }),
    async execute({ order }, { context, emit, signal }: ToolContext<Customer>) {
      const { id, item } = find(context, order)
      for (const stage of [0, 1, 2]) {
        // Each has the same id, so the page has one card that changes. The last stays in the chat's history.
        await emit(lastingEvent('parcel', { order: id, item, stage }, { id }))
        await sleep(250, signal)
      }
      return { item, status: 'out for delivery' }
    },
  }),
  tool({
    name: 'refund',
    description: 'Refunds an order.',
    inputSchema: z.object({ order: z.string(), reason: z.string() }),
    needsApproval: true,
    execute({ order }, { context }: ToolContext<Customer>) {
      const found = find(context, order)
      return { euros: found.euros, refunds: ++found.refunds }
    },
  }),
  tool({
    name: 'timeZone',
    description: "Gives the customer's time zone.",
    inputSchema: z.object({}),
    external: true, // The page runs it.
  }),
]

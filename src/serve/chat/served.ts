/** The server's UI and AG-UI routes, where it keeps the chats. They are `chatHandler`'s, behind the server's keys. */
import type { Settled } from '../options.ts'
import type { Slots } from '../slots.ts'
import { chatRoutes, identified } from './handler.ts'
import { settleChats } from './options.ts'
import { PROTOCOLS } from './protocols.ts'

export type ServedChats = (
  request: Request,
  place: { model: string; protocol: keyof typeof PROTOCOLS; path: string; client: string | undefined },
) => Promise<Response>

export function servedChats(options: Settled, slots: Slots): ServedChats {
  const { agents, showWork, buffer, maxBodyBytes, clock } = options
  const { identify, ...chats } = options.chats === true ? {} : options.chats || {}
  const routes = new Map(
    Object.entries(agents).map(([name, agent]) => {
      const sessions = 'sessions' in agent && agent.sessions ? undefined : chats.sessions
      const given = { ...chats, sessions, agent, name, showWork, buffer, maxBodyBytes, clock }
      const settings = settleChats(
        { ...given, onError: (error, { user }) => options.onError(error, { model: name, client: clientIn(user) }) },
        slots,
        `createServer: the chats of ${name}`,
      )
      return [name, chatRoutes(settings)]
    }),
  )

  return async (request, { model, protocol, path, client }) => {
    const known = identify ? await identified(identify, request) : { user: '' }
    if (known instanceof Response) return known
    // A client's name has no dot, so the users of one key cannot spell those of another.
    const user = `${client ?? ''}.${known.user}`
    return routes.get(model)!(request, path, { ...known, user, client }, PROTOCOLS[protocol])
  }
}

const clientIn = (user: string | undefined): string | undefined => user?.split('.')[0] || undefined

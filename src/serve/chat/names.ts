/** Where a chat is in a store, and a user's list of them. */
import { listSessions } from '../../sessions/list.ts'
import { noop } from '../../streams/signals.ts'
import { invalid, name as nonEmpty } from '../fields.ts'
import { readLog } from './log.ts'
import type { ChatSettings } from './options.ts'
import { fillBlanks } from './questions.ts'

const MAX_ID_LENGTH = 256
const PAGE = 30
const TITLE_LENGTH = 80

export interface ChatInfo {
  id: string
  /** The start of the first message. */
  title: string
  /** Milliseconds since the epoch. */
  updatedAt: number
}

export function readId(value: unknown, path: string): string {
  const id = nonEmpty(value, path)
  if (id.length > MAX_ID_LENGTH || /\p{Surrogate}/u.test(id))
    invalid(path, `must be text of at most ${MAX_ID_LENGTH} characters`)
  return id
}

/** Each part is escaped, so no user can spell another's. A WebSocket client's sessions have a dot before any slash. */
export function sessionsOf(name: string, user: string, chat: string): { session: string; logSession: string } {
  const path = [name, user, chat].map(encodeURIComponent).join('/')
  return { session: `chat/${path}`, logSession: `chat-log/${path}` }
}

/** The most recent first. `next` is the `after` of the following page. */
export async function listChats(
  settings: ChatSettings,
  user: string,
  cursor: string | null,
): Promise<{ chats: ChatInfo[]; next?: string }> {
  const { store, name } = settings
  const prefix = sessionsOf(name, user, '').logSession
  const [, time, previous] =
    cursor === null ? [] : (/^(\d+(?:\.\d+)?)\/(.+)$/s.exec(cursor) ?? invalid('after', 'is not the `next` of a page'))
  const after = previous === undefined ? undefined : { id: prefix + previous, updatedAt: Number(time) }
  const page = await listSessions(store, { prefix, limit: PAGE, after })
  const chats = await Promise.all(
    page.map(async ({ id, updatedAt }) => {
      const chat = decodeURIComponent(id.slice(prefix.length))
      const log = await readLog(store, id).catch(noop) // A damaged chat costs only its title.
      const first = log && { ...log, exchanges: log.exchanges.slice(0, 1) }
      if (first) await fillBlanks(first, sessionsOf(name, user, chat).session, settings).catch(noop)
      const words = log?.exchanges[0]?.messages[0]?.parts.find((part) => part.type === 'text')?.text ?? ''
      const title = Array.from(words.trim().slice(0, 2 * TITLE_LENGTH))
        .slice(0, TITLE_LENGTH)
        .join('')
      return { id: chat, title, updatedAt }
    }),
  )
  const last = page[PAGE - 1]
  return { chats, ...(last && { next: `${last.updatedAt}/${last.id.slice(prefix.length)}` }) }
}

/** Which session of the agent each of ours goes on in. */
import type * as acp from '@agentclientprotocol/sdk'
import { clientOf, notesFor, type ModelRequest, type Run } from 'it-harness'
import { memorySessions } from 'it-harness/sessions'
import type { Peer } from './peer.ts'
import { failure, type Launch } from './process.ts'
import { digest, toHeard, type Heard } from './prompt.ts'
import type { Turn } from './turn.ts'

/** What is kept of a conversation, in memory and as a note in our stored session. */
interface Link {
  session: string
  agentSession: string
  prompts: number
  heard: Heard
}

interface Live {
  link: Link
  peer: Peer
  turn: Turn
}

export interface Conversation {
  peer: Peer
  agentSession: string
  heard?: Heard
  /** There was an earlier session, which the agent could not open again. */
  isLost: boolean
  /** Records that the request has been sent, as this turn. */
  begin(turn: Turn): void
}

export interface Conversations {
  /** Waits until no other run has the request's session, and gives the function that releases it. */
  lock(request: ModelRequest, run: Run): Promise<() => Promise<void>>
  open(request: ModelRequest, run: Run): Promise<Conversation>
}

export function createConversations({ command, args, cwd }: Launch, getPeer: () => Promise<Peer>): Conversations {
  const noteName = `acp.1.${digest(JSON.stringify([command, args, cwd]))}`
  const conversations = new Map<string, Live>()
  const locker = memorySessions()
  const place: acp.NewSessionRequest = { cwd, mcpServers: [] }

  function keyOf(request: ModelRequest, run: Run): string | undefined {
    const { session } = request.params
    return session === undefined ? undefined : JSON.stringify([clientOf(request, run), session])
  }

  async function create(peer: Peer): Promise<string> {
    const creating = peer.agent.request('session/new', place)
    const created = await peer.expect(creating, 'open a session')
    if (typeof created?.sessionId !== 'string') throw failure('agent_failed', 'The agent gave no id for a new session.')
    return created.sessionId
  }

  async function reopen(peer: Peer, sessionId: string): Promise<boolean> {
    const { sessionCapabilities, loadSession } = peer.capabilities
    const method = sessionCapabilities?.resume ? 'session/resume' : loadSession ? 'session/load' : undefined
    if (!method) return false
    try {
      await peer.expect(peer.agent.request(method, { sessionId, ...place }), 'load a session')
      return true
    } catch (thrown) {
      if (peer.isUsable) return false
      throw thrown
    }
  }

  async function open(request: ModelRequest, run: Run): Promise<Conversation> {
    const key = keyOf(request, run)
    const session = request.params.session!
    const notes = notesFor(request, run)
    const live = key === undefined ? undefined : conversations.get(key)
    // A new message takes the place of an approval that the last turn waits for.
    live?.turn.cancel()
    await live?.turn.over

    const peer = await getPeer()
    const known = notes ? stillTrue(notes.get(noteName) as Link | undefined, session, live?.link) : live?.link
    const isOpen = live?.peer === peer && JSON.stringify(live.link) === JSON.stringify(known)
    const link = known && (isOpen || (await reopen(peer, known.agentSession))) ? known : undefined
    if (live && live.link.agentSession !== link?.agentSession) release(live.peer, live.link.agentSession)
    const agentSession = link?.agentSession ?? (await create(peer))
    if (run.signal.aborted && !link) release(peer, agentSession)

    function begin(turn: Turn): void {
      if (key === undefined) return void turn.over.then(() => release(peer, agentSession))
      const next = { session, agentSession, prompts: (link?.prompts ?? 0) + 1, heard: toHeard(request) }
      conversations.set(key, { link: next, peer, turn })
      notes?.set(noteName, next)
    }

    return { peer, agentSession, heard: link?.heard, isLost: Boolean(known && !link), begin }
  }

  async function lock(request: ModelRequest, run: Run): Promise<() => Promise<void>> {
    const key = keyOf(request, run)
    return key === undefined ? async () => {} : locker.lock(key, { signal: run.signal })
  }

  return { lock, open }
}

/** A fork copies the note, and a rewind brings back an older one. The agent's session is then another conversation. */
function stillTrue(note: Link | undefined, session: string, latest: Link | undefined): Link | undefined {
  if (note?.session !== session) return undefined
  return latest?.agentSession === note.agentSession && latest.prompts > note.prompts ? undefined : note
}

function release(peer: Peer, sessionId: string): void {
  if (!peer.isUsable || !peer.capabilities.sessionCapabilities?.close) return
  peer.agent.request('session/close', { sessionId }).catch(() => {})
}

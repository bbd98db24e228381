/** The chats of one agent: what can be done to them, whatever the protocol. */
import { createHarnessErrorFrame } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import type { Params } from '../../frames/params.ts'
import type { ErrorContent, Frame } from '../../frames/types.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import { readTranscript } from '../../sessions/read-session.ts'
import { createTurns, inTurn } from '../../sessions/turns.ts'
import { noop } from '../../streams/signals.ts'
import { endsWithin } from '../slots.ts'
import { refuse } from '../errors.ts'
import { createMemory, ownedBy } from '../memory.ts'
import { shownFrames } from '../ui/stream.ts'
import { withoutWork } from '../views.ts'
import { goLive, INTERRUPTED, type LiveRun, type RunSource } from './live.ts'
import { addRun, askedEntry, framesEntry, hasMessage, lastRun, readLog, startEntry, terminalOf } from './log.ts'
import type { ChatLog, RunStart } from './log.ts'
import { sessionsOf } from './names.ts'
import type { ChatSettings } from './options.ts'
import { planRun, requestFor, type Plan, type Sent } from './plan.ts'
import { blanked, fillBlanks, toQuestion } from './questions.ts'

/** How long a request waits for a stopped run to settle. A durable one may have to be taken over first. */
const STOP_WAIT_MS = 15_000
/** How long the frames that a durable run has already stored may take to arrive. Any later ones come as if live. */
const CATCH_UP_MS = 100

/** Who is asking. */
export interface Caller {
  user: string
  /** The name under which layers know the caller. */
  client: string | undefined
  context?: unknown
  settings?: Params
}

/** A chat as it stands. Each run has its terminal, but for one that is `live`. */
export interface OpenChat extends ChatLog {
  live?: LiveRun
}

/** One user's chat. Within a process its commands take turns. */
export interface Chat {
  open(): Promise<OpenChat>
  /** `isNew` is false if the page had nothing new, so that no run began. */
  send(sent: Sent): Promise<OpenChat & { isNew: boolean }>
  /** Says whether a run was under way. If the chat lacks `message`, the run that it starts later is stopped too. */
  stop(message?: string): Promise<boolean>
  delete(): Promise<boolean>
}

export type Chats = (caller: Caller, chat: string) => Chat

export function createChats(settings: ChatSettings): Chats {
  const { store, runner, slots, clock } = settings
  /** By the session of each chat's log. */
  const lives = new Map<string, LiveRun>()
  const turns = createTurns()
  const earlyStops = createMemory(clock)
  const lockStore = (session: string): ReturnType<typeof store.lock> => store.lock(session)

  return (caller, chat) => {
    const { user } = caller
    const { session, logSession } = sessionsOf(settings.name, user, chat)
    /** The ids of messages that their Stop has overtaken. */
    const overtaken = ownedBy(earlyStops, logSession)
    const report = (failure: ErrorContent): void => settings.report(failure, { user, chat })
    const reportThrown = (thrown: unknown): void => report(createHarnessErrorFrame(thrown).content)

    function follow({ id, pageTools = [] }: RunStart, source: RunSource): LiveRun {
      const tools = pageTools.map((name) => ({ name, inputSchema: {} }))
      let isFirst = true
      async function save(frames: Frame[]): Promise<void> {
        // By now the agent has stored the question, if it ever will.
        const asked = isFirst ? await fillBlanks(await readLog(store, logSession), session, settings) : []
        isFirst = false
        await store.append(logSession, [...asked.map(askedEntry), framesEntry(id, frames)])
      }
      const live = goLive(id, source, {
        ...settings,
        report,
        show: (frames) =>
          settings.showWork ? shownFrames(frames, settings) : withoutWork(shownFrames(frames, settings), tools),
        save: (frames) => inTurn(lockStore, logSession, () => save(frames)),
      })
      lives.set(logSession, live)
      void live.ended.then(() => lives.get(logSession) === live && lives.delete(logSession))
      settings.waitUntil?.(live.ended)
      return live
    }

    async function open(): Promise<OpenChat> {
      let live = lives.get(logSession) // Taken first, since it may end while the log is read.
      const log = await readLog(store, logSession)
      const run = lastRun(log)
      if (!run || terminalOf(run) || live?.id !== run.id) live = undefined
      if (run && !terminalOf(run) && !live && runner.attach) {
        const source = await runner.attach(run.id, slots.stopping)
        live = follow(run, source)
        await (source.hasEnded ? live.ended : endsWithin(live.ended, CATCH_UP_MS))
      }
      if (live) run!.frames = live.frames()
      if (live && terminalOf(run))
        live = (await live.ended) ? undefined : refuse(503, 'storage', 'The run cannot be reached.')
      for (const each of log.exchanges.flatMap(({ runs }) => runs)) {
        if (!terminalOf(each) && each.id !== live?.id) each.frames.push(error(INTERRUPTED))
      }
      return { ...log, live }
    }

    async function withQuestions(chat: OpenChat): Promise<OpenChat> {
      await fillBlanks(chat, session, settings)
      return chat
    }

    /** The page's copy of a question that a guard has changed is no edit of it. */
    async function planFor(log: ChatLog, sent: Sent): Promise<Plan | undefined> {
      const plan = planRun(log, sent)
      if (!plan?.replaces || sent.regenerates) return plan
      const isRepeat = isDeepEqual(await runner.question(plan.replaces), toQuestion(plan.messages!))
      return isRepeat ? planRun(log, { ...sent, messages: [] }) : plan
    }

    async function stop({ live }: Pick<OpenChat, 'live'>): Promise<void> {
      await live?.stop()
      if (!live || (await endsWithin(live.ended, STOP_WAIT_MS))) return
      refuse(503, 'overloaded', 'The answer has been told to stop, but has not yet.', { retryable: true })
    }

    /** Under the store's lock, so that of two hosts with one approval only one goes on. */
    async function begin(before: ChatLog, plan: Plan, { settings: page }: Sent): Promise<[RunStart, RunSource]> {
      const log = await readLog(store, logSession)
      if (lastRun(log)?.id !== lastRun(before)?.id)
        refuse(409, 'conflict', 'Another request has just changed this chat.')
      const pageTools = page?.tools?.length ? { pageTools: page.tools.map(({ name }) => name) } : {}
      const start: RunStart = { id: crypto.randomUUID(), createdAt: Math.round(clock.now()), ...plan, ...pageTools }
      await fillBlanks(log, session, settings)
      addRun(log, start)
      const { messages, params } = requestFor(log, await readTranscript(store, session))
      const all = { ...joinSettings(caller.settings, page), ...params, session, client: caller.client }
      const source = await runner.start(start.id, { messages, params: all }, caller.context, slots.stopping)
      try {
        await store.append(logSession, [startEntry({ ...start, messages: start.messages?.map(blanked) })])
      } catch (thrown) {
        if (source.isDurable) await source.cancel('The chat could not be saved')
        throw thrown
      }
      return [start, source]
    }

    function release(log: ChatLog): void {
      const terminal = terminalOf(lastRun(log))
      if (terminal?.type !== 'END' || !terminal.content?.pending) return
      runner.release?.(lastRun(log)!.id).catch(reportThrown)
    }

    async function send(sent: Sent): Promise<OpenChat & { isNew: boolean }> {
      const before = await withQuestions(await open())
      const plan = await planFor(before, sent)
      if (!plan) return { ...before, isNew: false }
      await stop(before)
      const free = slots.take(caller.client)
      try {
        const [start, source] = await inTurn(lockStore, logSession, () => begin(before, plan, sent))
        const live = follow(start, source)
        void live.ended.then(free)
        release(before)
        const asked = plan.messages?.at(-1)?.id
        if (asked && overtaken.get(asked)) {
          overtaken.delete(asked)
          live.stop().catch(reportThrown)
        }
        if (before.live) return { ...(await open()), isNew: true }
        addRun(before, start)
        return { ...before, live, isNew: true }
      } catch (thrown) {
        free()
        throw thrown
      }
    }

    async function remove(): Promise<boolean> {
      const isWhole = await readLog(store, logSession).then(Boolean, noop) // A damaged chat can be deleted too.
      const before = isWhole ? await open() : undefined
      await stop(before ?? { live: lives.get(logSession) })
      if (before) release(before)
      await store.delete(session)
      return store.delete(logSession)
    }

    return {
      open: () => inTurn(turns, logSession, async () => withQuestions(await open())),
      send: (sent) => inTurn(turns, logSession, () => send(sent)),
      async stop(message) {
        const now = await inTurn(turns, logSession, async () => {
          const chat = await open()
          if (message && !hasMessage(chat, message)) overtaken.set(message, 'stopped')
          return chat
        })
        await stop(now)
        return now.live !== undefined
      },
      delete: () => inTurn(turns, logSession, remove),
    }
  }
}

function joinSettings(app: Params = {}, page: Sent['settings'] = {}): Params {
  const systemSuffix = [app.systemSuffix, page.systemSuffix].filter(Boolean).join('\n\n')
  const tools = [...(app.tools ?? []), ...(page.tools ?? [])]
  return { ...app, ...(systemSuffix && { systemSuffix }), ...(tools.length > 0 && { tools }) }
}

/** The connection to the service: one socket at a time, and where each of its events goes. */
import { event as eventFrame, providerFailure, type ErrorContent, type Frame, type Params } from 'it-harness'
import { createChanges, type Changes } from './changes.ts'
import { createConversation, deletion, type Conversation } from './conversation.ts'
import type { Config } from './options.ts'
import { createReply, type Reply } from './reply.ts'
import { changedFields, requiredFields, settingFields, soundFields, type SessionFields } from './session.ts'
import { openSocket, type Socket } from './socket.ts'
import { createSpeech, isSettled, type Speech } from './speech.ts'
import { isOurs, newId, type ServerEvent } from './wire.ts'

export interface Line {
  readonly config: Config
  readonly conversation: Conversation
  readonly speech: Speech
  readonly changes: Changes
  /** Those that are being written or read. */
  replies: Reply[]
  /** Facts that came outside a turn, for the next one to give. */
  notices: Frame[]
  /** A failure that cost the user's speech, and that no reply has reported. */
  failure?: ErrorContent
  isLayered: boolean
  socket?: Socket
  /** The socket. A new one is given the settings and the conversation. */
  connect(delayMs?: number): Socket
  /** Says whether the server had other settings. */
  configure(params?: Params): boolean
  /** Brings the server's copy of the conversation up to date, and says whether it was behind. */
  sync(): boolean
  /** Stops the responses that the server began and no turn has taken. */
  decline(isChosen?: (reply: Reply) => boolean): void
  /** Forgets replies that are done with, and reads the socket only while there is room. */
  update(): void
  close(): void
}

export interface LineListener {
  onSpeech(): void
  onChange(): void
}

/** The server got there first: it had ended the response, or closed the turn. */
const HARMLESS = new Set(['response_cancel_not_active', 'input_audio_buffer_commit_empty'])

export function createLine(config: Config, listener: LineListener): Line {
  const { provider, model, secrets } = config
  const conversation = createConversation(config)
  const speech = createSpeech(config, (id) => line.socket?.send(deletion(id)))
  const changes = createChanges(config.clock)
  let settings = settingFields(config, {})
  let sent: SessionFields = {}
  let isClosed = false

  function connect(delayMs = 0): Socket {
    if (line.socket) return line.socket
    sent = settingFields(config, {})
    const socket = openSocket(config, delayMs, { onOpen: () => configure(), onEvent, onSent: changed, onFailure })
    line.socket = socket
    if (isClosed) socket.close()
    sync()
    return socket
  }

  function configure(params?: Params): boolean {
    if (params) settings = settingFields(config, params)
    if (!line.socket?.isOpen) return true
    const fields = changedFields(sent, { ...soundFields(config, line.isLayered), ...settings })
    if (!fields) return false
    sent = { ...sent, ...fields }
    line.socket.send({
      type: 'session.update',
      event_id: newId('session'),
      session: { ...requiredFields(config), ...fields },
    })
    return true
  }

  function sync(): boolean {
    const { socket } = line
    const events = socket ? conversation.changes() : []
    for (const each of events) socket!.send(each)
    return events.length > 0
  }

  function update(): void {
    const isDone = ({ state, isOver }: Reply): boolean => state === 'released' && isOver
    let unread = 0
    for (const reply of line.replies) {
      for (const { unreadBytes } of reply.items) unread += unreadBytes
      if (!isDone(reply) || !reply.usage) continue
      line.notices.push(eventFrame('usage', { model, provider }, reply.usage))
      reply.usage = undefined
    }
    line.replies = line.replies.filter((reply) => !isDone(reply))
    line.socket?.setPaused(unread > config.maxBufferedBytes)
  }

  function changed(): void {
    update()
    changes.notify()
    listener.onChange()
  }

  function onResponse(event: ServerEvent): void {
    const id = event.response_id ?? event.response?.id
    const live = line.replies.filter(({ isOver }) => !isOver)
    if (event.type !== 'response.created')
      return live.findLast((each) => id === undefined || each.id === id)?.add(event)
    const reply = live.find((each) => each.id === undefined) ?? createReply(config, line.socket!, 'offered')
    reply.id = id ?? ''
    if (reply.state === 'offered') line.replies.push(reply)
    else overtake()
  }

  function overtake(): void {
    for (const each of speech.unclaimed()) each.isOvertaken = true
  }

  function onError({ error }: ServerEvent): void {
    const { code = '', event_id: id } = error ?? {}
    const reply = line.replies.findLast(({ isOver, state }) => !isOver && state !== 'released')
    const isBusy = code === 'conversation_already_has_active_response'
    if (code === 'input_audio_buffer_commit_empty' || isOurs(id, 'commit'))
      speech.commits = Math.max(0, speech.commits - 1)
    // A response that the server began a moment before ours stands in for it.
    if (HARMLESS.has(code) || isOurs(id, 'tidy') || (isBusy && reply?.id !== undefined)) return
    if (isOurs(id, 'item')) conversation.forget(id)
    if (isOurs(id, 'session')) sent = {}
    const failure = { ...providerFailure(error, { source: provider, secrets }), ...(isBusy && { retryable: true }) }
    if (reply) reply.outcome ??= { reason: 'error', failure }
    else if (speech.hasAudio || isOurs(id, 'commit')) line.failure ??= failure
    const uncreated = line.replies.find((each) => each.id === undefined && !each.isOver)
    if (uncreated && (!id || isOurs(id, 'create'))) uncreated.isOver = true
  }

  function onEvent(event: ServerEvent): void {
    if (event.type === 'error') onError(event)
    else if (event.type.startsWith('response.')) onResponse(event)
    else if (isOurs(event.item?.id, 'item')) overtake()
    else {
      const notice = speech.add(event)
      if (notice) line.notices.push(notice)
      if (event.type === 'input_audio_buffer.speech_started') listener.onSpeech()
    }
    changed()
  }

  function onFailure(failure: ErrorContent): void {
    line.socket = undefined
    conversation.forget()
    const isReported = line.replies.some(({ isOver, state }) => !isOver && state !== 'released')
    for (const reply of line.replies) {
      reply.isOver = true
      reply.outcome ??= { reason: 'error', failure }
    }
    // A layer may mend the reply by a retry, which brings no speech back.
    const losesTurn = line.isLayered && !speech.unclaimed().every(isSettled)
    if ((speech.drop() && !isReported) || losesTurn) line.failure ??= failure
    changed()
  }

  const line: Line = {
    config,
    conversation,
    speech,
    changes,
    replies: [],
    notices: [],
    isLayered: false,
    connect,
    configure,
    sync,
    decline(isChosen = () => true) {
      for (const reply of line.replies) if (reply.state === 'offered' && isChosen(reply)) reply.interrupt()
      update()
    },
    update,
    close() {
      isClosed = true
      line.socket?.close()
    },
  }
  return line
}

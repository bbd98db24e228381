import { createSink, readRequest } from 'it-harness'
import type { Duplex, ErrorContent, Frame, Layer, ModelRequest, Params, Sink } from 'it-harness'
import { createLine } from './line.ts'
import { createMicrophone } from './microphone.ts'
import { resolveOptions, type RealtimeOptions } from './options.ts'
import { invalid } from './respond.ts'
import { createSchedule } from './schedule.ts'
import { settingFields } from './session.ts'
import { awaitCommits } from './turn.ts'

/** While `refused`, more bad input and its END are not reported again. While `draining`, the last sound is on its way. */
type InputState = 'open' | 'refused' | 'draining' | 'ended'

/** They are for observers, and no part of a request. */
const IGNORED = new Set<string>(['EVENT', 'STATE'])

export interface RealtimeDuplex<Context = any> extends Duplex {
  sink: Sink & {
    /** Puts a layer, or a whole agent, around the model. It then runs every turn, spoken ones too. */
    use(layer: Layer<Context>): void
  }
}

/**
 * A whole conversation on one WebSocket, in OpenAI's Realtime protocol. TEXT, AUDIO, tool results and PARAMs go in, and
 * an END or the server's voice detection asks for a response. Each response comes out as AUDIO, its transcript as TEXT,
 * and calls, up to a terminal. Sound counts as heard when it is read, so read it at the pace at which it plays.
 *
 * @example
 * const voice = openaiRealtime({ model: 'gpt-realtime' })
 * voice.sink.use((model) => agent({ model, tools }))
 * voice.sink(microphone)
 * for await (const frame of voice.source) if (frame.type === 'AUDIO') await speaker.play(frame.content.data)
 */
export function openaiRealtime<Context = any>(options: RealtimeOptions<Context>): RealtimeDuplex<Context> {
  const config = resolveOptions(options)
  const detection = config.turnDetection || {}
  const closed = new AbortController()
  const line = createLine(config, { onSpeech, onChange: advance })
  const microphone = createMicrophone(line)
  const schedule = createSchedule(line, { context: config.context, onStart, onClose }, advance)
  const { turns } = schedule
  let settings: Params = {}
  let hasNewSettings = false
  /** The request that is being written, without its settings and its sound. */
  let draft: Frame[] = []
  let input: InputState = 'open'
  let resume: (() => void) | undefined

  const takesInput = (): boolean => (input === 'open' || input === 'refused') && !closed.signal.aborted
  const isPaused = (): boolean => turns.sink.paused || (line.socket?.unsentBytes ?? 0) > config.maxBufferedBytes
  const addTurn = (failure?: ErrorContent): void =>
    schedule.add({ request: { messages: [], params: settings }, failure })

  function onStart(): void {
    if (takesInput()) line.connect()
  }

  function onClose(): void {
    closed.abort()
    line.close()
  }

  function onSpeech(): void {
    if (detection.interrupt_response !== false) schedule.bargeIn()
  }

  function takeDraft(): ModelRequest {
    const request = { messages: readRequest(draft.splice(0)).messages, params: settings }
    // These belong to one request. Every other setting holds until it is changed.
    const { decisions: _, pending: __, ...lasting } = settings
    settings = lasting
    return request
  }

  function advance(): void {
    if (closed.signal.aborted) return
    if (schedule.isIdle()) beginUnasked()
    if (!isPaused()) resume?.()
  }

  function beginUnasked(): void {
    const { failure, speech, isLayered } = line
    const isDue = speech.isDue && (input === 'ended' || (isLayered && detection.create_response !== false))
    line.failure = undefined
    // The server may begin the next response by itself, so settings cannot wait for a request.
    if (hasNewSettings && !isLayered) line.configure(settings)
    hasNewSettings = false
    if (isLayered && !isDue) line.decline()
    if (failure) addTurn(failure)
    else if (isDue) attempt(() => schedule.add({ request: takeDraft() }))
    else if (line.replies.some(({ state }) => state === 'offered')) addTurn()
    else if (input === 'ended') turns.sink.end()
  }

  function onCancel(frame: Frame<'CANCEL'>): void {
    // A request that is half written gets its ABORT too.
    if (schedule.isIdle() && (microphone.clear() || draft.length > 0)) {
      draft = []
      addTurn()
    }
    schedule.cancel(frame)
  }

  function onSound(sound: Frame<'AUDIO'>['content']): void {
    // The server may answer this sound by itself, so it needs what was written before.
    if (!line.isLayered && schedule.isIdle() && draft.length > 0) {
      line.conversation.admit(takeDraft())
      line.sync()
    }
    microphone.append(sound)
  }

  function onSetting({ key, value }: Frame<'PARAM'>['content']): void {
    settingFields(config, { [key]: value }) // It throws for a value of the wrong shape.
    settings = { ...settings, [key]: value }
    hasNewSettings = true
    queueMicrotask(advance)
  }

  function onEnd(): void {
    const request = takeDraft()
    const isTyped = request.messages.length > 0 || request.params.decisions !== undefined
    const hasCommit = microphone.commit(isTyped)
    if (!isTyped && !hasCommit && input === 'refused') return
    hasNewSettings = false // The turn sends them.
    schedule.add({ request, hasCommit })
  }

  function attempt(work: () => void): boolean {
    try {
      work()
      return true
    } catch (thrown) {
      if (input !== 'refused') addTurn(invalid(thrown, config.provider))
      return false
    }
  }

  function take(frame: Frame): void {
    if (frame?.type === 'AUDIO') onSound(frame.content)
    else if (frame?.type === 'PARAM') onSetting(frame.content)
    else if (frame?.type === 'END') onEnd()
    else if (frame?.type === 'ERROR') {
      draft = []
      addTurn(frame.content)
    } else if (!IGNORED.has(frame?.type)) draft.push(frame)
  }

  function write(frame: Frame): void {
    if (frame?.type === 'ABORT') turns.sink.write(frame)
    else if (frame?.type === 'CANCEL') onCancel(frame)
    else if (takesInput()) input = attempt(() => take(frame)) || frame?.type === 'END' ? 'open' : 'refused'
  }

  /** The last sound gets a turn only if it holds speech, which the server has yet to say. */
  async function drain(): Promise<void> {
    input = 'draining'
    const isAnswered = await awaitCommits(line, closed.signal)
    line.speech.isDue ||= line.speech.unclaimed().length > 0 || !(isAnswered || line.speech.isDetected)
    input = 'ended'
    advance()
  }

  function endInput(failure?: Error): void {
    if (!takesInput()) return
    if (failure) turns.sink.end(failure)
    else if (draft.length > 0 || settings.decisions) attempt(onEnd)
    else if (microphone.commit(false)) return void drain()
    input = 'ended'
    advance()
  }

  const port = {
    write,
    end: endInput,
    use: schedule.use,
    keepsSettings: true,
    ignoresIdleCancel: true,
    onDrain: (callback: () => void): void => void (resume = callback),
    get paused(): boolean {
      return isPaused()
    },
  }
  return { source: turns.source, sink: createSink(port, closed.signal) as RealtimeDuplex['sink'] }
}

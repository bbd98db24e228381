import { cancel, createSink, duplex, end, isTerminal, readRequest, superviseRun, wrap } from 'it-harness'
import type { Duplex, Frame, Frames, Layer, ModelRequest, Params, Run, Sink } from 'it-harness'
import Queue from 'yocto-queue'
import { createLine } from './line.ts'
import { createMicrophone } from './microphone.ts'
import { resolveOptions, type RealtimeOptions } from './options.ts'
import { invalid } from './respond.ts'
import { settingFields } from './session.ts'
import { modelOn, takeTurn, type Turn } from './turn.ts'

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
  const line = createLine(config, { onSpeech, onChange: advance })
  const microphone = createMicrophone(line)
  const closed = new AbortController()
  /** The turns that have not begun. `turns` has an exchange waiting for each. */
  const planned = new Queue<Turn>()
  const turns = duplex((_input, run) => begin(planned.dequeue()!, run!), { context: config.context, onStart, onClose })
  let stage = modelOn(line)
  let settings: Params = {}
  /** The request that is being written, without its settings and its sound. */
  let draft: Frame[] = []
  let hasNewSettings = false
  let unfinished = 0
  /** After bad input has been reported, more of it and its END are not. */
  let input: 'open' | 'refused' | 'ended' = 'open'
  let resume: (() => void) | undefined

  const isPaused = (): boolean => turns.sink.paused || (line.socket?.unsentBytes ?? 0) > config.maxBufferedBytes

  function onStart(): void {
    if (input !== 'ended') line.connect()
  }

  function onClose(): void {
    closed.abort()
    line.close()
  }

  function begin(turn: Turn, run: Run): Frames {
    let isOver = false
    function finish(): void {
      if (isOver) return
      isOver = true
      unfinished--
      queueMicrotask(advance)
    }
    const onFrame = (frame: Frame): void => void (isTerminal(frame) && finish())
    return superviseRun((own) => takeTurn(line, stage, turn, own), run, { onFrame, onClose: finish })
  }

  function plan(turn: Partial<Turn>): void {
    unfinished++
    planned.enqueue({ request: { messages: [], params: settings }, ...turn })
    turns.sink.write(end())
  }

  function takeDraft(): ModelRequest {
    const request = { messages: readRequest(draft.splice(0)).messages, params: settings }
    // These belong to one request. Every other setting holds until it is changed.
    const { decisions: _, pending: __, ...lasting } = settings
    settings = lasting
    return request
  }

  /** Begins the turn that nobody asked for, if one is due. */
  function advance(): void {
    if (closed.signal.aborted) return
    if (unfinished === 0) {
      const { failure } = line
      const isDue = line.speech.isDue && detection.create_response !== false
      line.failure = undefined
      // The server may begin the next response by itself, so settings cannot wait for a request.
      if (hasNewSettings && !line.isLayered) line.configure(settings)
      hasNewSettings = false
      if (line.isLayered && !isDue) line.decline()
      if (failure) plan({ failure })
      else if (line.isLayered && isDue) attempt(() => plan({ request: takeDraft() }))
      else if (line.replies.some(({ state }) => state === 'offered') || (isDue && input === 'ended')) plan({})
      else if (input === 'ended') turns.sink.end()
    }
    if (!isPaused()) resume?.()
  }

  function interrupt(frame: Frame): void {
    line.speech.isDue = false
    line.decline()
    turns.sink.write(frame)
  }

  function onSpeech(): void {
    if (detection.interrupt_response !== false) interrupt(cancel('The user began to speak'))
  }

  function onCancel(frame: Frame): void {
    if (unfinished === 0 && (microphone.clear() || draft.length > 0)) {
      draft = []
      plan({})
    }
    interrupt(frame)
  }

  function onSound(sound: Frame<'AUDIO'>['content']): void {
    // The server may answer this sound by itself, so it needs what was written before.
    if (!line.isLayered && unfinished === 0 && draft.length > 0) {
      line.conversation.admit(takeDraft())
      line.sync()
    }
    microphone.append(sound)
  }

  function onSetting({ key, value }: Frame<'PARAM'>['content']): void {
    const changed = { ...settings, [key]: value }
    settingFields(config, changed) // It throws for a value of the wrong shape.
    settings = changed
    hasNewSettings = true
    queueMicrotask(advance)
  }

  function onEnd(isAsked: boolean): void {
    const request = takeDraft()
    const isTyped = request.messages.length > 0
    const hasCommit = microphone.commit(isTyped || request.params.decisions !== undefined)
    if (isTyped || hasCommit || (isAsked && input !== 'refused')) plan({ request, hasCommit })
  }

  function attempt(work: () => void): boolean {
    try {
      work()
      return true
    } catch (thrown) {
      if (input !== 'refused') plan({ failure: invalid(thrown, config.provider) })
      return false
    }
  }

  function take(frame: Frame): void {
    if (frame?.type === 'AUDIO') onSound(frame.content)
    else if (frame?.type === 'PARAM') onSetting(frame.content)
    else if (frame?.type === 'END') onEnd(true)
    else if (frame?.type === 'ERROR') {
      draft = []
      plan({ failure: frame.content })
    } else draft.push(frame)
  }

  function write(frame: Frame): void {
    if (frame?.type === 'ABORT') turns.sink.write(frame)
    else if (frame?.type === 'CANCEL') onCancel(frame)
    else if (input !== 'ended' && !closed.signal.aborted) {
      input = attempt(() => take(frame)) || frame?.type === 'END' ? 'open' : 'refused'
    }
  }

  function endInput(failure?: Error): void {
    if (input === 'ended' || closed.signal.aborted) return
    if (failure) turns.sink.end(failure)
    else attempt(() => onEnd(false))
    input = 'ended'
    advance()
  }

  function use(layer: Layer): void {
    stage = wrap(stage, layer)
    line.isLayered = true
    line.configure()
  }

  const port = {
    write,
    end: endInput,
    use,
    keepsSettings: true,
    ignoresIdleCancel: true,
    onDrain: (callback: () => void): void => void (resume = callback),
    get paused(): boolean {
      return isPaused()
    },
  }
  return { source: turns.source, sink: createSink(port, closed.signal) as RealtimeDuplex['sink'] }
}

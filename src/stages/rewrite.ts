/** Replaces patterns in every frame of a stream: what `redact` and unmasking have in common. */
import { followText } from '../core/follow-text.ts'
import { isEvent } from '../frames/events.ts'
import { citation } from '../frames/extras.ts'
import { toolInput } from '../frames/factories.ts'
import { endsOutput, isFrame, isProvisional, isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { createJsonRewriter, type JsonRewriter } from './json-pieces.ts'
import { changesOpaque, mapContent, mapData, mapFrame, unsigned, type TextChange } from './map-text.ts'
import { createScanner, replaceAll, type Rule, type Scanner } from './scanner.ts'

/** How many other frames in a row may wait behind held text. After that the text counts as ended. */
const MAX_WAITING_FRAMES = 32

export interface Rewriting {
  rules: readonly Rule[]
  replace(match: string): string
  /** Reasoning keeps its signature, because the change is undone before it goes back. */
  reversible?: boolean
}

interface Rewriter {
  /** Takes a frame, and gives those that are decided. */
  push(frame: Frame): Frame[]
  /** Gives all that is held, and starts afresh. */
  end(): Frame[]
}

type Piece = Frame<'TEXT' | 'REASONING'>

/** A frame in the queue. A piece of text stands for the scanner's input up to `end`. */
type Slot = { frame: Frame; scanner?: undefined } | { frame: Piece; scanner: Scanner; end: number }

function isSigned(piece: Piece): boolean {
  return piece.type === 'REASONING' && piece.content.opaque !== undefined
}

export async function* rewrite(input: FrameInput, rewriting: Rewriting): AsyncGenerator<Frame> {
  const rewriter = createRewriter(rewriting)
  try {
    for await (const frame of input) for (const ready of rewriter.push(frame)) yield ready
  } catch (thrown) {
    for (const held of rewriter.end()) yield held
    throw thrown
  }
  for (const held of rewriter.end()) yield held
}

function createRewriter(rewriting: Rewriting): Rewriter {
  const { rules, replace, reversible } = rewriting
  const change: TextChange = (text) => replaceAll(text, rules, replace)
  const scanners = new Map<Piece['type'], Scanner>()
  const inputs = new Map<string, { name: string; json: JsonRewriter }>()
  const children = new Map<string, { rewriter: Rewriter; wrap(frame: Frame): Frame }>()
  const words = followText(change)
  let queue: Slot[] = []
  let waiting = 0
  let isUnsigned = false

  function enqueue(...frames: Frame[]): void {
    for (const frame of frames) queue.push({ frame })
  }

  function addPiece(frame: Piece): void {
    const scanner = scanners.get(frame.type) ?? createScanner(rules, replace)
    scanners.set(frame.type, scanner)
    scanner.push(frame.content.text)
    if (isSigned(frame)) scanner.release()
    const last = queue.at(-1)
    if (last?.scanner === scanner && !isSigned(last.frame)) {
      Object.assign(last, {
        end: scanner.length,
        frame: { ...frame, content: { ...last.frame.content, ...frame.content } },
      })
    } else queue.push({ frame, scanner, end: scanner.length })
  }

  function addInput(id: string, name: string, piece: string): void {
    const { json } = inputs.get(id) ?? { json: createJsonRewriter(rules, replace) }
    inputs.set(id, { name, json })
    const text = json.push(piece)
    if (text !== '' || piece === '') enqueue(toolInput({ id, name }, text))
  }

  function endInput(id: string): void {
    const open = inputs.get(id)
    const text = open?.json.end()
    if (text) enqueue(toolInput({ id, name: open!.name }, text))
    inputs.delete(id)
  }

  /** A sub-agent's text is split across events as a model's is across frames. */
  function addChildFrame({ content }: Frame<'EVENT'>, { frame, ...about }: { frame: Frame; path?: unknown }): void {
    const { usage, ...event } = content
    const key = JSON.stringify([content.name, about.path])
    const { rewriter } = children.get(key) ?? { rewriter: createRewriter(rewriting) }
    const wrap = (each: Frame, rest?: object): Frame => ({
      type: 'EVENT',
      content: { ...event, data: { ...mapData(about, change), frame: each }, ...rest },
    })
    children.set(key, { rewriter, wrap })
    // The frame that has usage must leave now, and last, for the usage to go with it.
    const ready = usage ? [...rewriter.push(frame), ...rewriter.end()] : rewriter.push(frame)
    enqueue(...ready.map((each, at) => wrap(each, at === ready.length - 1 && usage ? { usage } : {})))
  }

  function add(frame: Frame): void {
    if (frame.type === 'TEXT' || frame.type === 'REASONING') return addPiece(frame)
    if (frame.type === 'TOOL') {
      if (frame.content.phase === 'input') return addInput(frame.content.id, frame.content.name, frame.content.text)
      endInput(frame.content.id)
    }
    if (isEvent(frame, 'reply.citation')) {
      // Its words are cut from the new text, since a match may reach across their edge.
      const { text, ...source } = frame.content.data ?? {}
      return enqueue(citation({ ...mapContent(source, change), ...(text !== undefined && { text }) }))
    }
    if (frame.type === 'EVENT') {
      const data = frame.content.data as { frame: Frame } | undefined
      if (isFrame(data?.frame)) return addChildFrame(frame, data)
    }
    enqueue(mapFrame(frame, change))
  }

  /** Reasoning that has changed no longer fits its signature, and neither does what the model built on it. */
  function finishPiece(frame: Piece, text: string, scanner: Scanner): Frame {
    if (frame.type === 'TEXT') return { ...frame, content: { ...frame.content, text } }
    isUnsigned ||= !reversible && (scanner.changed || changesOpaque(frame.content.opaque, change))
    return { ...frame, content: { ...(isUnsigned ? unsigned(frame.content) : frame.content), text } }
  }

  function drain(): Frame[] {
    const ready: Frame[] = []
    for (let slot; (slot = queue[0]); queue.shift()) {
      if (!slot.scanner) {
        ready.push(slot.frame)
        continue
      }
      const { frame, scanner, end } = slot
      const text = scanner.read(end)
      const isDone = scanner.position >= end
      if (text !== '' || (isDone && (frame.content.text === '' || isSigned(frame)))) {
        ready.push(finishPiece(frame, text, scanner))
      }
      if (!isDone) break
    }
    return ready
  }

  function endOutput(): Frame[] {
    for (const scanner of scanners.values()) scanner.release()
    for (const id of inputs.keys()) endInput(id)
    const ready = drain()
    scanners.clear()
    isUnsigned = false
    return ready
  }

  function end(): Frame[] {
    for (const { rewriter, wrap } of children.values()) enqueue(...rewriter.end().map((frame) => wrap(frame)))
    children.clear()
    return endOutput()
  }

  function push(frame: Frame): Frame[] {
    // Sound has no words to change, and a pause in it would be heard.
    if (frame.type === 'AUDIO') return [frame]
    if (frame.type === 'RESET') {
      queue = queue.filter((slot) => !isProvisional(slot.frame))
      inputs.clear()
    }
    if (isTerminal(frame) || frame.type === 'CANCEL') return [...end(), mapFrame(frame, change)]
    if (endsOutput(frame)) return [...endOutput(), mapFrame(frame, change)]
    add(frame)
    const head = queue[0]
    waiting = head?.scanner && head.frame.type !== frame.type ? waiting + 1 : 0
    if (waiting > MAX_WAITING_FRAMES) head?.scanner?.release()
    return drain()
  }

  function follow(frames: Frame[]): Frame[] {
    const ready: Frame[] = []
    for (const frame of frames) for (const each of words.write(frame) ?? [frame]) ready.push(each)
    return ready
  }

  return { push: (frame) => (words.read(frame), follow(push(frame))), end: () => [...follow(end()), ...words.end()] }
}

/** Decides which call a piece belongs to. Servers omit, repeat and reuse both `index` and `id`. */
import type { ToJson } from '../../digits.ts'
import type { Fields } from '../../provider.ts'
import type { OpenCall, Reply } from '../../reply.ts'

export interface CallDelta {
  index?: number | null
  id?: string | null
  function?: { name?: string | null; arguments?: unknown } | null
  /** Gemini's thought signature. */
  extra_content?: Fields | null
}

interface Slot {
  id?: string | null
  name?: string
  /** Opened once the name is known. Until then the pieces wait in `early`. */
  call?: OpenCall
  early: string
  lastPiece: string
  scan: JsonScan
}

export function readCalls(reply: Reply): { read(delta: CallDelta, toJson: ToJson): void; end(): void } {
  const nameless = new Set<Slot>()
  const byIndex = new Map<number, Slot>()
  const byId = new Map<string, Slot>()
  let last: Slot | undefined

  /** The call's name with this piece of it. Nothing means that the piece repeats the name, or is another call's. */
  function longerName({ name: start, lastPiece, scan }: Slot, piece: string): string | undefined {
    if (!start || scan.isClosed) return undefined
    const { offered } = reply
    if (offered.some((name) => name.startsWith(start + piece))) return start + piece
    if (piece === start || offered.includes(start)) return undefined
    if (piece.startsWith(start)) return piece
    return lastPiece || offered.includes(piece) ? undefined : start + piece
  }

  /** Nothing means that the piece starts a new call. */
  function find({ index, id }: CallDelta, name: string | undefined, piece: string): Slot | undefined {
    const hasIndex = typeof index === 'number'
    const placed = hasIndex ? byIndex.get(index) : last
    if (placed && !(id && placed.id && id !== placed.id)) {
      if (!name || !placed.name || longerName(placed, name)) return placed
      if (name !== placed.name) return id && placed.lastPiece && !placed.scan.isClosed ? placed : undefined
      const isRepeat = (hasIndex || id) && restates(placed, piece)
      return placed.scan.isClosed && piece.trimStart().startsWith('{') && !isRepeat ? undefined : placed
    }
    const known = id ? byId.get(id) : undefined
    if (!name) return known ?? placed ?? (id ? undefined : last)
    // A known id in a new place is the same call, unless it begins other arguments.
    return known?.name === name && piece && (!known.scan.isClosed || restates(known, piece)) ? known : undefined
  }

  function append(slot: Slot, piece: string): void {
    if (slot.scan.isClosed && slot.call && restates(slot, piece)) {
      if (slot.call.text !== '{}' || piece === slot.lastPiece) return
      // The "{}" was a placeholder.
      slot.call.text = ''
      slot.scan = startScan()
    }
    slot.lastPiece = piece
    advance(slot.scan, piece)
    if (slot.call) reply.input(slot.call, piece)
    else slot.early += piece
  }

  function read(delta: CallDelta, toJson: ToJson): void {
    const name = delta.function?.name || undefined
    const given = delta.function?.arguments ?? ''
    const piece = typeof given === 'string' ? given : toJson(given)
    const slot = (last = find(delta, name, piece) ?? { early: '', lastPiece: '', scan: startScan() })
    if (typeof delta.index === 'number') byIndex.set(delta.index, slot)
    if (delta.id && !slot.id) byId.set((slot.id = delta.id), slot)
    const longer = name && longerName(slot, name)
    if (longer) reply.rename(slot.call!, (slot.name = longer))
    if (name && !slot.call) {
      slot.call = reply.openCall(slot.id, (slot.name = name))
      reply.input(slot.call, slot.early)
    }
    if (piece) append(slot, piece)
    if (delta.extra_content && slot.call) slot.call.opaque = { callFields: { extra_content: delta.extra_content } }
    if (slot.call) nameless.delete(slot)
    else if (slot.id || slot.early) nameless.add(slot)
  }

  return { read, end: () => nameless.forEach(({ id }) => reply.openCall(id, undefined)) }
}

/** Whether a piece that follows complete arguments repeats their end, repeats them all, or replaces a "{}". */
function restates({ call, lastPiece }: Slot, piece: string): boolean {
  return piece === lastPiece || piece === call?.text || (call?.text === '{}' && piece.startsWith('{'))
}

/** Follows JSON just far enough to tell where it ends, looking at each character once. */
interface JsonScan {
  depth: number
  inString: boolean
  isEscaped: boolean
  isClosed: boolean
}

function startScan(): JsonScan {
  return { depth: 0, inString: false, isEscaped: false, isClosed: false }
}

function advance(scan: JsonScan, piece: string): void {
  for (let at = 0; at < piece.length; at++) {
    const char = piece[at]
    if (scan.isEscaped) scan.isEscaped = false
    else if (char === '"') scan.inString = !scan.inString
    else if (scan.inString) scan.isEscaped = char === '\\'
    else if (char === '{' || char === '}') scan.isClosed = (scan.depth += char === '{' ? 1 : -1) === 0
  }
}

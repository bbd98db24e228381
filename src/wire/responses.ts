/** Replies of OpenAI's Responses API. */
import type { Citation } from '../frames/extras.ts'
import { openaiError, openaiUsage, urlCitation } from './openai.ts'
import { namedEvent } from './reply.ts'
import type { CallPiece, Encoding, Ending, Head, Piece, StreamEncoder, TextPiece } from './reply.ts'
import { formOf, toCallItem, type CallType } from './responses-calls.ts'

export interface ResponsesItem {
  id: string
  type: 'message' | 'reasoning' | CallType
  [field: string]: unknown
}

const INCOMPLETE = new Map([
  ['max_tokens', 'max_output_tokens'],
  ['refusal', 'content_filter'],
])

/** For each type of text: the item's list of parts, the part, the part's field for the text, and their events. */
const TEXT_SHAPES = {
  text: {
    list: 'content',
    part: { type: 'output_text', annotations: [], logprobs: [] },
    field: 'text',
    events: { part: 'content_part', text: 'output_text' },
  },
  refusal: {
    list: 'content',
    part: { type: 'refusal' },
    field: 'refusal',
    events: { part: 'content_part', text: 'refusal' },
  },
  reasoning: {
    list: 'summary',
    part: { type: 'summary_text' },
    field: 'text',
    events: { part: 'reasoning_summary_part', text: 'reasoning_summary_text' },
  },
}

/** The id of the message at this place in a response's output. */
export function messageId(head: Head, outputIndex: number): string {
  return `msg_${head.id}_${outputIndex}`
}

/** The item of a call at this place in a response's output. */
export function callItem(head: Head, outputIndex: number, piece: CallPiece): ResponsesItem {
  const { id, name, namespace, fragments, callType: type = 'function_call' } = piece
  const call = toCallItem(type, id, name, fragments.join(''))
  return { id: `${formOf(type).prefix}_${head.id}_${outputIndex}`, ...call, type, namespace }
}

function encoder(head: Head): StreamEncoder & { response(ending: Ending): object } {
  const output: ResponsesItem[] = []
  let sequence = 0
  /** The text so far of the open item. */
  let open: TextPiece | undefined
  let annotations: object[] = []
  /** The length of all the text so far. */
  let length = 0

  const emit = (type: string, fields: object): string =>
    namedEvent(`response.${type}`, { sequence_number: sequence++, ...fields })
  const added = (item: ResponsesItem): string =>
    emit('output_item.added', { output_index: output.length, item: { ...item, status: 'in_progress' } })
  const done = (item: ResponsesItem): string =>
    emit('output_item.done', { output_index: output.push({ ...item, status: 'completed' }) - 1, item: output.at(-1) })

  function snapshot(status: string, rest?: object): object {
    const { id, created, model, echo } = head
    const fixed = { id: `resp_${id}`, object: 'response', created_at: created, model, ...echo }
    return { ...fixed, status, output, error: null, incomplete_details: null, usage: null, ...rest }
  }

  function textItem(piece: TextPiece): ResponsesItem {
    return piece.type === 'reasoning'
      ? { id: `rs_${head.id}_${output.length}`, type: 'reasoning' }
      : { id: messageId(head, output.length), type: 'message', role: 'assistant' }
  }

  function placeOf(piece: TextPiece): object {
    return { item_id: textItem(piece).id, output_index: output.length, [`${TEXT_SHAPES[piece.type].list}_index`]: 0 }
  }

  function flush(): string[] {
    if (!open) return []
    const { list, part, field, events } = TEXT_SHAPES[open.type]
    const whole = { ...part, [field]: open.text, ...(annotations.length > 0 && { annotations }) }
    const closing = [
      emit(`${events.text}.done`, { ...placeOf(open), [field]: open.text, logprobs: [] }),
      emit(`${events.part}.done`, { ...placeOf(open), part: whole }),
      done({
        ...textItem(open),
        [list]: [whole],
        ...(open.type === 'reasoning' && { encrypted_content: head.sign?.(open.text) }),
      }),
    ]
    open = undefined
    annotations = []
    return closing
  }

  function addText(piece: TextPiece): string[] {
    const { list, part, field, events } = TEXT_SHAPES[piece.type]
    const opening =
      open?.type === piece.type
        ? []
        : [
            ...flush(),
            added({ ...textItem(piece), [list]: [] }),
            emit(`${events.part}.added`, { ...placeOf(piece), part: { ...part, [field]: '' } }),
          ]
    if (piece.type === 'text') length += piece.text.length
    open = { ...piece, text: (open?.text ?? '') + piece.text }
    return [...opening, emit(`${events.text}.delta`, { ...placeOf(piece), delta: piece.text, logprobs: [] })]
  }

  /** An annotation belongs to a part, so one that comes before any text opens the part. */
  function addCitation(source: Citation): string[] {
    if (!source.url && !source.fileId) return []
    const opening = open?.type === 'text' ? [] : addText({ type: 'text', text: '' })
    const { text } = open!
    const annotation = source.url
      ? { type: 'url_citation', ...urlCitation(source, text, length - text.length) }
      : { type: 'file_citation', file_id: source.fileId, filename: source.title ?? '', index: 0 }
    const place = { ...placeOf(open!), annotation_index: annotations.push(annotation) - 1 }
    return [...opening, emit('output_text.annotation.added', { ...place, annotation })]
  }

  function addCall(piece: CallPiece): string[] {
    const { name, fragments, callType: type = 'function_call' } = piece
    const { field, isNamed } = formOf(type)
    const item = callItem(head, output.length, piece)
    if (!isNamed) return [added(item), done(item)]
    const place = { item_id: item.id, output_index: output.length }
    const deltas = type === 'function_call' ? fragments : [item[field]]
    return [
      added({ ...item, [field]: '' }),
      ...deltas.filter(Boolean).map((delta) => emit(`${type}_${field}.delta`, { ...place, delta })),
      emit(`${type}_${field}.done`, { ...place, name, [field]: item[field] }),
      done(item),
    ]
  }

  function add(piece: Piece): string[] {
    if (piece.type === 'citation') return addCitation(piece.source)
    return piece.type === 'call' ? [...flush(), ...addCall(piece)] : addText(piece)
  }

  const statusOf = ({ reason }: Ending): string => (INCOMPLETE.has(reason) ? 'incomplete' : 'completed')

  function response(ending: Ending): object {
    const reason = INCOMPLETE.get(ending.reason)
    const usage = openaiUsage(ending.usage, 'input', 'output')
    return snapshot(statusOf(ending), { usage, ...(reason && { incomplete_details: { reason } }) })
  }

  return {
    start: () => [emit('created', { response: snapshot('in_progress') })],
    add,
    flush,
    end: (ending) => [...flush(), emit(statusOf(ending), { response: response(ending) })],
    fail(failure) {
      const { error } = openaiError(failure)
      // The documented event has the error's fields at its top. The clients throw only if they are under `error`.
      const event = namedEvent('error', { sequence_number: sequence++, ...error, type: 'error', error })
      return [event, emit('failed', { response: snapshot('failed', { error }) })]
    },
    response,
  }
}

function json(head: Head, pieces: Piece[], ending: Ending): object {
  const { add, flush, response } = encoder(head)
  pieces.forEach(add)
  flush()
  return response(ending)
}

export const responsesEncoding: Encoding = { stream: encoder, json, error: openaiError }

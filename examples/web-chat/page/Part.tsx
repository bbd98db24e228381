/** Each kind of part that a message can have. */
import { getToolName, isToolUIPart, type DynamicToolUIPart, type ToolUIPart } from 'ai'
import Markdown from 'react-markdown'
import type { ChatMessage, Parcel } from './types.ts'

export type Decide = (decision: { id: string; approved: boolean }) => unknown

export function Part({ part, onDecide }: { part: ChatMessage['parts'][number]; onDecide?: Decide }) {
  if (isToolUIPart(part)) return <ToolCall part={part} onDecide={onDecide} />
  switch (part.type) {
    case 'text':
      // An image would load from any address that the model writes.
      return <Markdown disallowedElements={['img']}>{part.text}</Markdown>
    case 'reasoning':
      return (
        <details className="card">
          <summary>Thinking</summary>
          <p>{part.text}</p>
        </details>
      )
    case 'data-parcel':
      return <ParcelCard {...part.data} />
    case 'source-url':
      return (
        <a className="chip" href={part.url} target="_blank" rel="noreferrer">
          {part.title ?? part.url}
        </a>
      )
    case 'source-document':
      return <span className="chip">{part.title}</span>
    case 'file':
      if (part.url.startsWith('data:image/')) return <img src={part.url} alt={part.filename ?? 'An image'} />
      return <span className="chip">{part.filename ?? part.mediaType}</span>
    default:
      return null
  }
}

const TITLES: Record<string, string> = {
  trackOrder: 'Track an order',
  refund: 'Refund an order',
  timeZone: 'Read your time zone',
}
const STATES = {
  'input-streaming': 'Preparing',
  'input-available': 'Running',
  'approval-requested': 'Needs your approval',
  'approval-responded': 'Answered',
  'output-available': 'Done',
  'output-error': 'Failed',
  'output-denied': 'Denied',
}

function ToolCall({ part, onDecide }: { part: ToolUIPart | DynamicToolUIPart; onDecide?: Decide }) {
  const name = getToolName(part)
  const isOver = part.state.startsWith('output')
  return (
    <details className="card" data-state={part.state} open={!isOver}>
      <summary>
        {TITLES[name] ?? name} <span className="state">{STATES[part.state]}</span>
      </summary>
      <Fields value={part.input} />
      <Fields value={part.output ?? part.errorText} />
      {part.state === 'approval-requested' && onDecide && (
        <footer>
          <button className="primary" onClick={() => onDecide({ id: part.approval.id, approved: true })}>
            Approve
          </button>
          <button onClick={() => onDecide({ id: part.approval.id, approved: false })}>Deny</button>
        </footer>
      )}
    </details>
  )
}

function Fields({ value }: { value: unknown }) {
  const fields =
    value === undefined ? [] : Object.entries(typeof value === 'object' && value ? value : { result: value })
  return fields.map(([name, field]) => (
    <dl key={name}>
      <dt>{name}</dt>
      <dd>{typeof field === 'string' ? field : JSON.stringify(field)}</dd>
    </dl>
  ))
}

function ParcelCard({ order, item, stage }: Parcel) {
  return (
    <section className="card parcel">
      <h3>
        Order {order} <span>{item}</span>
      </h3>
      <ol>
        {['Packed', 'Shipped', 'On the van', 'Delivered'].map((name, at) => (
          <li key={name} className={at <= stage ? 'reached' : undefined}>
            {name}
          </li>
        ))}
      </ol>
    </section>
  )
}

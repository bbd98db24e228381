import type { UIMessage } from 'ai'
import type { ChatMetadata } from 'it-harness/chat'

export interface Parcel {
  order: string
  item: string
  stage: number
}

export type ChatMessage = UIMessage<ChatMetadata, { parcel: Parcel }>

/** What `GET /api/chat/ID` gives. */
export interface History {
  id: string
  messages: ChatMessage[]
  resume: boolean
}

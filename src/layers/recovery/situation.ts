/** What is known of a refusal, and what may be tried against it. */
import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import type { ErrorContent } from '../../frames/types.ts'
import type { Lessons } from './lessons.ts'

/** A change to try, and how an EVENT tells of it. */
export interface Repair {
  kind: 'turns' | 'system_prompt' | 'output_cap' | 'reasoning' | 'attachments' | 'words'
  message: string
  lessons: Lessons
}

/** Repairs that are tried together. */
export interface Try {
  repairs: Repair[]
  /** A later try leaves out the same and more, so this one is made only while calls are to spare. */
  isNarrow?: boolean
}

export interface Situation {
  failure: ErrorContent
  /** As the layer got it, and as it was refused. */
  given: ModelRequest
  sent: ModelRequest
  info: ModelInfo | undefined
  /** The indexes of the messages that an earlier run left without an answer. */
  unanswered: ReadonlySet<number>
  /** Keys that were left out already. */
  gone: ReadonlySet<string>
  /** A layer around will shorten a request that is too long. */
  isCompacted: boolean
}

/** Tells from a service's words why it refused a request, since each service picks its own status for that. */
import type { Refusal, RefusalCause } from '../frames/types.ts'

export const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'), 'i')

const MEDIA = '(?:image|audio|video|vision|multimodal|pdf|file.(?:type|data|content)|media)'
const NOT_TAKEN = '(?:not (?:be )?(?:support|enabled|allowed|available|accept)|unsupported|n.t support)'

/** Words that show a lasting fault of the request even beside a status of 500. The first match counts. */
const CAUSES: [RefusalCause, RegExp][] = [
  [
    'reasoning',
    anyOf(
      'encrypted.content|(?:be|not) decrypted|thought.?signature|prefix.mismatch|of type .reasoning. was provided',
      'required .reasoning. item|item with id .rs_|reasoning_content.{0,60}(?:passed back|missing|unsupported)',
      'signature.{0,40}thinking|thinking\\W{0,2}(?:blocks?|signature)|expected .thinking',
    ),
  ],
  ['tool_pairing', /function response turn comes immediately after/i],
  [
    'turn_order',
    anyOf(
      '(?:must|should|not) alternate|alternating|(?:successive|consecutive) (?:user|assistant)',
      'unexpected role|expected last role|message prefill|must (?:end|start|begin) with a user|first message must',
      'no user query|or more assistant messages|immediately after a (?:user|function)',
    ),
  ],
  [
    'tool_pairing',
    anyOf(
      'tool_use.{0,40}tool_result|no tool (?:output|call) found|must be (?:followed by tool|a response to a prece)',
      'number of function (?:calls|response)|tool.?(?:call|use).{0,8}ids?\\b',
    ),
  ],
  [
    'attachment_count',
    anyOf(
      'too (?:much media|many (?:images|documents|files))',
      '(?:at most|up to|maximum of) \\d+ (?:image|pdf page)',
      'number of images',
    ),
  ],
  [
    'attachment',
    anyOf(
      `${MEDIA}.{0,40}${NOT_TAKEN}|${NOT_TAKEN}.{0,40}${MEDIA}|support ${MEDIA} input|not a multimodal`,
      `(?:invalid|failed to (?:load|decode|process)|(?:could not|unable to) process)(?: \\w+){0,2} ${MEDIA}`,
      'missing data required for image|cannot make GET request|mmproj|document has no pages',
    ),
  ],
  ['schema', anyOf('schema conversion failed|(?:parse|parsing) grammar|invalid (?:json.)?schema|unrecognized schema')],
  ['tools', anyOf(`(?:tool|function).calling.{0,8}${NOT_TAKEN}|not support tools|support tool use|requires --jinja`)],
  ['tools', anyOf('built-in tools.{0,60}function calling')],
  ['output_schema', anyOf('both json_schema and grammar|response.mime.type')],
  [
    'system_prompt',
    anyOf(
      `(?:system|developer).(?:role|message|prompt|instruction)s?.{0,8}${NOT_TAKEN}`,
      'support .?(?:system|developer)\\b',
    ),
  ],
  ['template', anyOf('jinja|template.?error|chat.template|parser for this template')],
]

/** Words that say enough only where the status already blames the request. */
const HINTS: [RefusalCause, RegExp][] = [
  ['tool_choice', /tool.?choice/i],
  ['output_schema', /response.format|output_config\.format|text\.format|structured.outputs|json.mode/i],
  ['schema', /schema|function.parameters|function.declarations/i],
  [
    'attachment',
    anyOf(
      MEDIA,
      'content must be a string|unsupported content|variant .file|content from the provided URL|inline_?data',
    ),
  ],
  ['setting', /temperature|effort|thinking|unsupported.(?:parameter|value)|logprobs|penalty/i],
  ['output_cap', /max(?:imum)?[_ ]?(?:\w{0,12}|(?:output|completion|new) )tokens/i],
]

const N = '(\\d[\\d,]*)'
const WINDOW = anyOf(
  `n_ctx=${N}|> ${N} maximum|must be <= ${N}|${N} maximum context|only supports up to ${N}`,
  `(?:context (?:length|size|window|limit)|prompt length|tokens allowed|configured limit)(?: is| of| is only)? \\(?${N}`,
  `\\d \\+ [\\d,]+ > ${N}`,
)
const PROMPT = anyOf(
  `${N} (?:tokens )?(?:in|for|from) the (?:input )?(?:messages|prompt)|${N} (?:of text input|input tokens|.inputs. tokens)`,
  `${N} \\+ [\\d,]+ >`,
)
const CAP_NAME = 'max(?:_\\w*|(?:imum)? (?:output |completion |new )?)tokens'
/** The cap on the output is too high whatever the prompt, though the words may mention the context window. */
const CAP = anyOf(
  `(?<!\\+ \`?)${CAP_NAME}(?:=\\d+)?\\W{0,2} (?:(?:must|should) be (?:at most|less|<)|is too (?:large|high)|exceeds|value|\\d+ >)`,
  `${CAP_NAME}\\S{0,12} (?:cannot|must not) (?:be (?:greater|larger|more)|exceed)`,
  'maximum allowed number of output tokens|range of max_tokens|can only afford|maxOutputTokens value of',
)
const CAP_LIMIT = anyOf(
  `(?:at most|equal to|<=|>|afford|\\[1,|limit of) \\W?${N}`,
  `(?:greater|larger|more|lower) than [\\w=]{0,40}?\\b${N}`,
)
const COUNT_LIMIT = anyOf(`(?:>|at most|up to|maximum of|limit(?: is| of|:)?|max(?:imum)?(?: is|:)) ${N}`)

function numberIn(words: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(words)?.slice(1).find(Boolean)
  return digits === undefined ? undefined : Number(digits.replaceAll(',', ''))
}

const refusal = (cause: RefusalCause, limit?: number): Refusal => (limit ? { cause, limit } : { cause })

export function capRefusal(words: string): Refusal | undefined {
  // With the size of the prompt in it, the complaint is about the window.
  if (!CAP.test(words) || PROMPT.test(words)) return undefined
  const excluded = numberIn(words, /(\d+) \(exclusive\)/)
  return refusal('output_cap', excluded ? excluded - 1 : numberIn(words, CAP_LIMIT))
}

/** Where the prompt fits the window by itself, a lower cap is enough. */
export function overflowRefusal(status: number | undefined, words: string): Refusal {
  const window = numberIn(words, WINDOW)
  const room = (window ?? 0) - (numberIn(words, PROMPT) ?? Infinity)
  if (room > 0) return { cause: 'output_cap', limit: room, window }
  const isBytes =
    !/token|context/i.test(words) && (status === 413 || /request.(entity.)?too.large|payload size/i.test(words))
  return isBytes ? refusal('request_size') : refusal('context', window)
}

/** One request that is more than the account may use in a whole minute. No wait cures that. */
export function allowanceRefusal(status: number | undefined, words: string): Refusal | undefined {
  const limit = numberIn(words, /\blimit:? (\d[\d,]*)/i)
  const requested = numberIn(words, /\brequested:? ~?(\d[\d,]*)/i)
  const isOver = limit !== undefined && requested !== undefined ? requested > limit : status === 413
  return isOver ? refusal('allowance', limit) : undefined
}

export function requestRefusal(status: number | undefined, words: string): Refusal | undefined {
  const isBlamed = status === 400 || status === 415 || status === 422
  const [cause] = [...CAUSES, ...(isBlamed ? HINTS : [])].find(([, pattern]) => pattern.test(words)) ?? []
  if (!cause) return status === 413 ? refusal('request_size') : undefined
  return refusal(cause, cause === 'attachment_count' ? numberIn(words, COUNT_LIMIT) : undefined)
}

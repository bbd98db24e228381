/** Holds `checkRequest` against requests that real services accepted and refused. */
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { checkRequest, type RequestProtocol } from 'it-harness/testing'

interface Recorded {
  protocol: RequestProtocol
  request: unknown
  status?: number
  body?: unknown
}

/** Refusals whose cause is not in the request's shape, known by the service's words. This sorting is model-labelled. */
const OTHER_CAUSES = [
  // What the model wrote
  /tool_use_failed|Could not finish the message/,
  // What a file holds, or what the service has stored
  /timed out|corrupted|Failed to load audio|invalid (audio|video) format|previous_response_not_found/,
  // A feature that one model or one host lacks, of which the table of models has no fact
  /multimodal|image input|image_url is not supported|vision not support|content must be a string/i,
  /logprobs( are not enabled| > 1|' parameter)|Web search options|`tool calling`|support 'system'|'json_object' is not/i,
  /InternalError\.Algo/,
  // A gateway's own translation of the request
  /Provider returned error/,
]

export function readRequests(path: string): Recorded[] {
  const lines = readFileSync(path, 'utf8').split('\n')
  return lines.filter((line) => line.trim() !== '').map((line) => JSON.parse(line))
}

const wordsOf = ({ body }: Recorded) => (typeof body === 'string' ? body : JSON.stringify(body))

export function isRefusedForShape(recorded: Recorded) {
  return recorded.status! < 500 && !OTHER_CAUSES.some((cause) => cause.test(wordsOf(recorded)))
}

export function checkAccepted({ protocol, request }: Recorded) {
  assert.deepEqual(checkRequest(protocol, request), [])
}

export function checkRefused(recorded: Recorded) {
  assert.ok(checkRequest(recorded.protocol, recorded.request).length > 0, `The service said: ${wordsOf(recorded)}`)
}

import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { protocols, read, saying, sse } from './wire.ts'

const test = suite('adapter errors')

const failing =
  (status: number, body: unknown, headers = {}) =>
  () =>
    new Response(typeof body === 'string' ? body : JSON.stringify(body), { status, headers })

const KINDS: [number, unknown, string, boolean][] = [
  [401, { detail: 'No.' }, 'auth', false],
  [403, { error: 'check your key' }, 'auth', false],
  [400, [{ error: { message: 'API key not valid.', status: 'INVALID_ARGUMENT' } }], 'auth', false],
  [402, { error: 'Pay.' }, 'quota', false],
  [429, { error: { message: 'See your plan', code: 'insufficient_quota' } }, 'quota', false],
  [400, { error: { message: 'Your credit balance is too low' } }, 'quota', false],
  [429, { error: { message: 'Too many tokens this minute. Reduce the prompt length.' } }, 'rate_limit', true],
  [413, { error: { message: 'Too many tokens per minute', code: 'rate_limit_exceeded' } }, 'rate_limit', false],
  [400, { object: 'error', message: 'Prompt has 9 tokens, too large for model' }, 'context_overflow', false],
  [500, { error: { message: 'the request exceeds the context size' } }, 'context_overflow', false],
  [
    400,
    { error: { message: 'Provider returned error', metadata: { raw: 'prompt is too long' } } },
    'context_overflow',
    false,
  ],
  [422, { detail: [{ msg: 'Field required' }] }, 'invalid_request', false],
  [400, { error: { message: 'max_tokens is too large: 99999' } }, 'invalid_request', false],
  [400, { message: '`max_tokens` must be at most 8192, which is below the context_window' }, 'invalid_request', false],
  [422, { error: '`inputs` tokens + `max_new_tokens` must be <= 4097' }, 'context_overflow', false],
  [413, '<title>413 Request Entity Too Large</title>', 'context_overflow', false],
  [400, { message: 'Unknown parameter: search_context_size' }, 'invalid_request', false],
  [400, { message: 'The image gave 401 Unauthorized' }, 'invalid_request', false],
  [400, { message: 'The model has refused the request: tool not found' }, 'invalid_request', false],
  [400, { message: 'The model `x` has been decommissioned' }, 'not_found', false],
  [498, { error: { message: 'Later', code: 'capacity_exceeded' } }, 'overloaded', true],
  [404, '', 'not_found', false],
  [400, { message: 'Invalid model: x' }, 'not_found', false],
  [408, '', 'timeout', true],
  [529, { error: { type: 'overloaded_error' } }, 'overloaded', true],
  [502, '<html><title>Bad gateway</title></html>', 'server', true],
]

for (const protocol of protocols) {
  test(`${protocol}: an HTTP error has its kind and status`, async () => {
    for (const [status, body, kind, retryable] of KINDS) {
      const { error } = await read(protocol, failing(status, body))
      assert.equal([error?.kind, error?.retryable, error?.status], [kind, retryable, status], JSON.stringify(body))
      assert.ok(error?.message)
    }
  })

  test(`${protocol}: an error inside a 200 takes the same path`, async () => {
    const error = { type: 'overloaded_error', message: 'Busy' }
    const start = sse({ type: 'ping' })
    const bodies = [
      sse({ error }),
      `event: error\n${sse(error)}`,
      JSON.stringify({ error }, null, 2),
      `${start}${JSON.stringify({ error })}\n`,
      `${start}error: ${JSON.stringify(error)}\n\n`,
    ]
    for (const body of bodies) {
      const result = await read(protocol, body)
      assert.equal(
        [result.error?.kind, result.error?.retryable, result.error?.message],
        ['overloaded', true, 'Busy'],
        body,
      )
    }
    assert.is((await read(protocol, sse({ error: { code: 429, message: 'Slow' } }))).error?.status, 429)
    const upstream = sse({ error: { type: 'server_error', message: 'Invalid reply from upstream' } })
    assert.is((await read(protocol, upstream)).error?.kind, 'server')
  })

  test(`${protocol}: a page, a broken event or a dead network is never a success`, async () => {
    assert.match((await read(protocol, '<html><title>Log in</title>')).error!.message, /not an event stream.*Log in/)
    assert.is((await read(protocol, sse('{"broken') + saying(protocol, 'a'))).error?.kind, 'server')
    const fetch = () => Promise.reject(new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') }))
    const { error } = await read(protocol, '', { fetch })
    assert.equal([error?.kind, error?.retryable], ['network', true])
    assert.match(error!.message, 'ECONNREFUSED')
  })

  test(`${protocol}: no key appears in an error`, async () => {
    const options = { apiKey: 'my-own-secret', headers: { 'x-gateway-key': 'gateway-secret' } }
    const error = { message: `${'x'.repeat(1990)}my-own-secret` }
    const echo = { message: 'Bad: my-own-secret gateway-secret sk-0123456789abcdefghij' }
    for (const reply of [
      failing(401, { error: echo }),
      sse({ error: echo }),
      failing(500, { error }),
      `<p>${'x'.repeat(190)}my-own-secret`,
    ]) {
      assert.not.match(JSON.stringify(await read(protocol, reply, options)), /my-own|secret|sk-0/)
    }
  })

  test(`${protocol}: an endless event, reply or error body is refused`, async () => {
    const endless =
      (start: string, more: string, status = 200) =>
      () => {
        const send = (text: string) => (stream: ReadableStreamDefaultController) => stream.enqueue(Buffer.from(text))
        return new Response(new ReadableStream({ start: send(start), pull: send(more) }), { status })
      }
    const filler = 'x'.repeat(100_000)
    const piece = saying(protocol, filler)
      .split(/(?<=\n\n)/)
      .find((event) => event.includes(filler))!
    for (const [reply, options] of [
      [endless('data: ', filler), {}],
      [endless('', piece), { maxReplySize: 1e6 }],
      [saying(protocol, filler), { maxEventSize: 1000 }],
    ] as const) {
      const { error } = await read(protocol, reply, options)
      assert.equal([error?.kind, error?.retryable], ['too_large', false])
    }
    assert.is((await read(protocol, endless('', filler, 500))).error?.kind, 'server')
  })
}

const perDay = { message: 'Quota exceeded', details: [{ violations: [{ quotaId: 'RequestsPerDayPerModel' }] }] }

/** The status and the error, then its kind, the cause of the refusal and its limit. None is worth a retry. */
const REFUSALS: [number, string | object, string, string?, number?][] = [
  [400, 'prompt is too long: 300 tokens > 200 maximum', 'context_overflow', 'context', 200],
  [400, { message: 'It exceeds the context size', n_ctx: 512 }, 'context_overflow', 'context', 512],
  [
    400,
    'The context length is 8,192 tokens: 192 in the messages, 9000 in the completion',
    'context_overflow',
    'output_cap',
    8000,
  ],
  [
    400,
    'The context length is 100 tokens: 192 in the messages, 9 in the completion',
    'context_overflow',
    'context',
    100,
  ],
  [400, 'input length and `max_tokens` exceed context limit: 900 + 500 > 1000', 'context_overflow', 'output_cap', 100],
  [
    400,
    'max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens',
    'invalid_request',
    'output_cap',
    4096,
  ],
  [400, 'max_tokens is too large: 9000. This model supports at most 4096', 'invalid_request', 'output_cap', 4096],
  [402, 'You need more credits. You can only afford 700', 'quota', 'output_cap', 700],
  [429, 'Too large on tokens per min (TPM): Limit 6000, Requested 7000', 'rate_limit', 'allowance', 6000],
  [413, 'Request Entity Too Large', 'context_overflow', 'request_size'],
  [500, 'Jinja Exception: roles must alternate', 'invalid_request', 'turn_order'],
  [500, 'Jinja Exception: Unknown filter', 'invalid_request', 'template'],
  [500, 'Jinja Exception: System role not allowed', 'invalid_request', 'system_prompt'],
  [400, 'Developer instruction is not enabled for this model', 'invalid_request', 'system_prompt'],
  [400, "This model doesn't support system messages", 'invalid_request', 'system_prompt'],
  [400, 'Ask again with a maximum tokens value that is lower than 2048', 'invalid_request', 'output_cap', 2048],
  [400, 'max_tokens=9000 cannot be greater than max_model_len=4096', 'invalid_request', 'output_cap', 4096],
  [400, 'too many tokens: max tokens must be less than or equal to 4096', 'invalid_request', 'output_cap', 4096],
  [400, 'Bad value for max output tokens', 'invalid_request', 'output_cap'],
  [429, 'This key is limited to 1000 calls / month', 'quota'],
  [429, 'Rate limit of 50 exceeded for UserByModelByDay', 'quota'],
  [400, 'messages.1.content.0: Invalid `signature` in `thinking` block', 'invalid_request', 'reasoning'],
  [400, { message: 'No.', code: 'invalid_encrypted_content' }, 'invalid_request', 'reasoning'],
  [400, 'Too much media: 101 images > 100', 'invalid_request', 'attachment_count', 100],
  [404, 'No endpoints support image input', 'invalid_request', 'attachment'],
  [500, 'audio input is not supported', 'invalid_request', 'attachment'],
  [422, 'The image is too wide', 'invalid_request', 'attachment'],
  [400, 'No parser for this template: JSON schema conversion failed', 'invalid_request', 'schema'],
  [400, 'That tool_choice is not allowed', 'invalid_request', 'tool_choice'],
  [404, 'The model image-2 does not exist or is not available', 'not_found'],
  [429, 'Limit reached on tokens per day (TPD). Try again in 9s', 'quota'],
  [429, perDay, 'quota'],
  [413, 'Request too large on tokens per minute: Limit 6000, Requested 16500', 'rate_limit', 'allowance', 6000],
]

test('a refusal that would repeat has its cause, whatever its status', async () => {
  for (const [status, said, kind, cause, limit] of REFUSALS) {
    const { error } = await read('chat', failing(status, { error: said }))
    const got = [error?.kind, error?.retryable, error?.refusal?.cause, error?.refusal?.limit]
    assert.equal(got, [kind, false, cause, limit], JSON.stringify(said))
  }
})

test('a fault that passes is retried, whatever its words', async () => {
  for (const [status, said] of [
    [400, { code: 'tool_use_failed', message: 'The call says that the context window is full' }],
    [500, 'error parsing tool call: raw=image not supported'],
    [500, 'Context size has been exceeded.'],
    [500, 'The image service is down'],
    [429, 'Tokens per minute: Limit 6000, Used 5000, Requested 2000. Upgrade for more per day'],
  ] as const) {
    const { error } = await read('chat', failing(status, { error: said }))
    assert.equal([error?.retryable, error?.refusal], [true, undefined], JSON.stringify(said))
  }
})

test('reports how long to wait, and obeys x-should-retry', async () => {
  const errorWith = async (headers: object) => (await read('chat', failing(429, {}, headers))).error!
  assert.is((await errorWith({})).retryAfterMs, undefined)
  assert.is((await errorWith({ 'retry-after': '2' })).retryAfterMs, 2000)
  assert.is((await errorWith({ 'retry-after': '2', 'retry-after-ms': '250' })).retryAfterMs, 250)
  assert.is((await errorWith({ 'retry-after': new Date(0).toUTCString() })).retryAfterMs, 0)
  assert.is((await errorWith({ 'x-should-retry': 'false' })).retryable, false)
})

test.run()

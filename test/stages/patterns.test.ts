import fc from 'fast-check'
import { collect, end, keyPatterns, redact, text } from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('redact: patterns')

async function redacted(patterns, pieces) {
  return (await collect(redact(patterns, { replacement: '#' })([...pieces.map(text), end()]))).text
}

/** The reference: the engine's own matches in the whole text, with those that overlap joined. */
function expected(patterns, whole) {
  const spans = patterns
    .flatMap((pattern) => [...whole.matchAll(new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, '')}g`))])
    .filter(([match]) => match !== '')
    .map(({ index, 0: match }) => [index, index + match.length])
    .sort(([a], [b]) => a - b)
  let output = ''
  let at = 0
  for (const [start, stop] of spans) {
    if (start >= at) output += `${whole.slice(at, start)}#`
    at = Math.max(at, stop)
  }
  return output + whole.slice(at)
}

function cut(whole, size) {
  return Array.from({ length: Math.ceil(whole.length / size) }, (_, at) => whole.slice(at * size, (at + 1) * size))
}

async function assertEverySplit(patterns, whole, want = expected(patterns, whole)) {
  for (let at = 0; at <= whole.length; at++) {
    assert.is(await redacted(patterns, [whole.slice(0, at), whole.slice(at)]), want, `${patterns} at ${at}`)
  }
  assert.is(await redacted(patterns, cut(whole, 1)), want)
}

test('equals redaction of the whole text, for each kind of syntax', async () => {
  const cases = [
    [[/sk-\w+/], 'a sk-abc sk-d, sk- sk-end'],
    [[/BEGIN[\s\S]*?END/], 'x BEGIN\na END y BEGIN b END BEGIN z'],
    [[/\b\d{4}\b/], '1234 12345 x1234 1234'],
    [[/(?<=password=)\S+/, /(?<!no)key\d/], 'password=abc nokey1 key2'],
    [[/(?<=token:\s*)\w+/], 'token:     abc def'],
    [[/\d+(?= USD)/, /a(?!bc)/], '12 US 34 USD abc abd a'],
    [[/^top$/m, /^first/, /last$/], 'first first\ntop\ntops last last'],
    [[/(['"]).*?\1/, /(?<word>\w\w+)-\k<word>/], `say "a'b" abc-abc abc-abd`],
    [[/secret/giy], 'a SeCrEt and secret'],
    [[/🔑.{2}/u, /\p{Script=Greek}+/u], '😀 🔑😀😀 αβγ 🔑x'],
    [[new RegExp('[\\p{L}--[a-z]]{2}|[\\q{xyz}]', 'v')], 'aBCd xy xyz'],
    [[/abcd/, /cdef/, /bc/], 'abcdef abcdabcd bc'],
    [[/x*/, /a|ab|abc/], 'xx abc 😀 x'],
  ]
  for (const [patterns, whole] of cases) await assertEverySplit(patterns, whole)
  await assertEverySplit(['a.b*(c)\\'], 'a.b*(c)\\ axbbc', '# axbbc')
})

test('equals redaction of the whole text, for generated patterns', async () => {
  const { source } = fc.letrec((tie) => ({
    atom: fc.oneof(
      { maxDepth: 2, depthSize: 'small' },
      { weight: 3, arbitrary: fc.constantFrom('a', 'b', 'B', ' ', '.', '\\w', '[^a]', '😀', '\\n') },
      fc.tuple(fc.constantFrom('(', '(?:'), tie('source')).map((parts) => `${parts.join('')})`),
    ),
    term: fc.oneof(
      { maxDepth: 3 },
      {
        weight: 6,
        arbitrary: fc
          .tuple(tie('atom'), fc.constantFrom('', '', '', '*', '+', '?', '+?', '*?', '{2}', '{2,3}?'))
          .map((parts) => parts.join('')),
      },
      fc.constantFrom('\\b', '\\B', '^', '$', '(a|b+)\\1'),
      fc.tuple(fc.constantFrom('(?=', '(?!', '(?<=', '(?<!'), tie('source')).map((parts) => `${parts.join('')})`),
    ),
    source: fc
      .array(fc.array(tie('term'), { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 })
      .map((choices) => choices.map((terms) => terms.join('')).join('|')),
  }))
  const pattern = fc.tuple(source, fc.constantFrom('', 'i', 'm', 'su')).map(([body, flags]) => new RegExp(body, flags))
  const whole = fc.string({ unit: fc.constantFrom('a', 'a', 'b', 'B', ' ', '\n', '😀'), maxLength: 9 })
  await fc.assert(
    fc.asyncProperty(fc.array(pattern, { minLength: 1, maxLength: 2 }), whole, async (patterns, input) => {
      for (const size of [1, 2, 3, 99]) assert.is(await redacted(patterns, cut(input, size)), expected(patterns, input))
    }),
    { seed: 8, numRuns: Number(process.env.RUNS ?? 400) },
  )
})

test('finds common keys, and leaves ordinary words alone', async () => {
  const filler = (length) => 'aB3'.repeat(length).slice(0, length)
  const pem = `-----BEGIN RSA ${'PRIVATE'} KEY-----\nDEK-Info: AES-128-CBC,0A\n${filler(64)}\n-----END RSA PRIVATE KEY-----`
  const keys = [
    ...['sk-ant-api03-', 'sk-proj-', 'sk_live_', 'AIza', 'ghp_', 'github_pat_', 'glpat-', 'npm_', 'hf_', 'xoxb-'].map(
      (prefix) => prefix + filler(40),
    ),
    `AKIA${'Q7'.repeat(8)}`,
    `eyJ${filler(12)}.eyJ${filler(12)}.${filler(12)}`,
    pem,
  ]
  for (const key of keys) assert.is(await redacted(keyPatterns, cut(`Use ${key} now.`, 3)), 'Use # now.')
  assert.is(await redacted(keyPatterns, [`Bearer ${filler(30)} and "\\nsk-${filler(30)}"`]), 'Bearer # and "\\n#"')
  const prose = 'The task-management-and-planning-tool asks a Bearer of news.'
  assert.is(await redacted(keyPatterns, cut(prose, 2)), prose)
})

test('follows an open-ended match past the bound', async () => {
  assert.is(await redacted([/sk-\w+/], cut(`a sk-${'x'.repeat(40_000)} b sk-y c`, 100)), 'a # b # c')
})

test('holds back no more than the bound', async () => {
  let sent = 0
  let received = 0
  async function* source() {
    for (const piece of cut(`BEGIN ${'word '.repeat(6000)}`, 100)) {
      assert.ok(sent - received <= 8192)
      sent += piece.length
      yield text(piece)
    }
  }
  for await (const { content } of redact([/BEGIN.*?END/])(source())) received += content.text.length
  assert.is(received, sent)
})

test('refuses what is not a pattern', () => {
  assert.throws(() => redact([/a/, undefined]), /pattern 2 must be a RegExp or a string/)
  assert.throws(() => redact(['']), /an empty string/)
  assert.throws(() => redact(), /pattern 1/)
})

test.run()

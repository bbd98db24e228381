import { abort, cancel, createLifecycleWrapper, end, event, reasoning, step, text, toolInput } from 'it-harness'
import { assertFrames, probe, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('assertFrames and probe')

const complaint = (work: Promise<unknown>) =>
  work.then(
    () => assert.unreachable('It should have thrown'),
    ({ message }) => message,
  )

test('is indifferent to splits, to further fields, and to frames for observers', async () => {
  const actual = [text('He'), event('ping'), text(''), text('llo'), toolInput({ id: 'a', name: 'b' }, '{')]
  await assertFrames([...actual, step('end', { model: 'm' }), end()], [text('H'), text('ello'), step('end'), 'END'])
  await assertFrames(actual, [text('He'), event('ping'), 'TEXT'])
})

test('in exact mode every frame, split and field counts', async () => {
  const actual = [text('He'), text(''), text('llo'), event('ping'), step('end', { model: 'm' }), end()]
  const exactly = (expected) => assertFrames(actual, expected, { exact: true })
  await exactly(structuredClone(actual))
  await exactly(actual.map(({ type }) => type))
  const differing = [
    [actual.toSpliced(0, 3, text('Hello')), /Frame 1 differs/],
    [actual.toSpliced(1, 1), /Frame 2 differs/],
    [actual.toSpliced(3, 1), /but got +EVENT/],
    [actual.with(4, step('end')), /but got +STEP .*model: 'm'/],
  ]
  for (const [expected, message] of differing) {
    await assertFrames(actual, expected)
    assert.match(await complaint(exactly(expected)), message)
  }
  assert.match(await complaint(exactly(['Hello'])), /is not a frame type/)
})

test('shows where the frames part', async () => {
  assert.fixture(
    await complaint(assertFrames([reasoning('Hm'), text('Hello\u001b'), end()], ['REASONING', text('Help'), 'END'])),
    [
      'Frame 2 differs:',
      "             REASONING 'Hm'",
      "  expected   TEXT 'Help'",
      "  but got    TEXT 'Hello\\x1B'",
    ].join('\n'),
  )
  const long = 'x'.repeat(1000)
  assert.match(await complaint(assertFrames([text(`${long}a`)], [text(`${long}b`)])), /'…x{40}b'\n.*'…x{40}a'$/)
  assert.match(await complaint(assertFrames([end()], [])), /expected +no more frames/)
  assert.match(await complaint(assertFrames([], ['END'])), /but got +no more frames/)
  assert.match(await complaint(assertFrames([reasoning('a')], [text('a')])), /but got +REASONING/)
  assert.match(await complaint(assertFrames([end()], [end('pause')])), /expected +END { reason: 'pause' }/)
  assert.match(await complaint(assertFrames([], ['Hello' as never])), /use text\('Hello'\)/)
})

test('a probe drives a duplex through two exchanges and a cancel', async () => {
  const line = probe(createLifecycleWrapper(scripted(['Hel', 'lo there'], { text: 'Wait', hang: true })))
  line.send('Hi')
  await line.expectSilence()
  line.send(end())
  await line.expect(text('Hello'))
  await line.expect(text(' there'), 'STEP', end())
  line.send('More', end())
  await line.expect('TEXT')
  await line.expectSilence()
  line.send(cancel())
  await line.expect('ABORT')
  await line.expectEnd()
})

test('a probe says what came in place of what was expected', async () => {
  const line = probe(scripted(['a', 'b'], 'c'), { timeoutMs: 20 })
  assert.match(await complaint(line.expect('END')), /but got +silence/)
  line.send('Hi', end())
  assert.is(await complaint(line.expectSilence()), "Expected silence, but got TEXT 'a'")
  assert.match(await complaint(line.expect(text('bc'))), /expected +TEXT 'bc'\n +but got +TEXT 'b'/)
  assert.is((await line.next()).type, 'STEP')
  assert.match(await complaint(line.expectEnd()), /but got END/)
  line.send(abort('Enough'))
  await line.expect(abort('Enough'))
  assert.is(await complaint(line.next()), 'Expected a frame, but got the end of the source')
})

test('a probe fails the input, and leaves', async () => {
  const failed = probe(scripted('a'))
  failed.end(new Error('Lost'))
  await failed.expect(abort('Lost'))

  const lifecycle = createLifecycleWrapper(scripted({ text: 'a', hang: true }))
  const left = probe(lifecycle)
  left.send('Hi', end())
  await left.expect(text('a'))
  await left.close()
  assert.ok(lifecycle.signal.aborted)
})

test.run()

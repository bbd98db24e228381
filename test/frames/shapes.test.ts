import fc from 'fast-check'
import {
  closeAbandonedCalls,
  collect,
  createHarnessErrorFrame,
  describeError,
  end,
  event,
  HarnessError,
} from 'it-harness'
import { isEvent, isPrivateEvent, message, privateEvent, reasoning, step, text, toolCall, toolInput } from 'it-harness'
import { toolResult, type Frame, type Message } from 'it-harness'
import { abort, citation, isParam, isProvisional, isToolCall, param, textOf } from 'it-harness'
import * as assert from 'uvu/assert'
import { mapMessages, perMessage, scanMessages } from '../../src/frames/derived.ts'
import { isExactNumber } from '../../src/frames/json.ts'
import { isNormalForm } from '../../src/frames/messages.ts'
import { keptSettings, systemBlocks } from '../../src/frames/params.ts'
import { joinPieces, splitsOf } from '../../src/frames/pieces.ts'
import { cutSizeOf, renderOutput, toResultBlock } from '../../src/frames/tool-output.ts'
import { followsUser, isSubstance } from '../../src/frames/usable.ts'
import { suite } from '../support/suite.ts'

const test = suite('the shapes of frames and messages')

const call = { id: 'a', name: 'work', input: {} }
const said = (role: 'user' | 'assistant', content = 'Hi') => message({ role, content }).content
const [user, assistant] = [said('user'), said('assistant')]
const calling: Message = { role: 'assistant', content: [{ type: 'tool_call', ...call }] }
const answered: Message = { role: 'tool', content: [{ type: 'tool_result', id: 'a', name: 'work', output: 'Ok' }] }

test('an error frame takes the given source, for any error', () => {
  const content = { message: 'Down', source: 'own', kind: 'server' }
  assert.equal(createHarnessErrorFrame(new HarnessError(content), 'given').content, { ...content, source: 'given' })
  assert.equal(createHarnessErrorFrame(new HarnessError(content)).content, content)
  assert.equal(createHarnessErrorFrame('Down', 'given').content, { message: 'Down', source: 'given' })
  assert.equal([{ code: 1 }, { toJSON() {} }, null].map(describeError), ['{"code":1}', 'Unknown error', 'null'])
})

test('an event is known by its name, and is private by its mark or its name', () => {
  assert.equal(
    [event('progress'), event('usage'), text('a')].map((frame) => isEvent(frame, 'progress')),
    [true, false, false],
  )
  assert.equal(privateEvent('mine', 1).content, { name: 'mine', data: 1, private: true })
  const hidden = [privateEvent('mine'), ...['note', 'memory.saved', 'cache.error'].map((name) => event(name))]
  const shown = [text('a'), ...['mine', 'notes', 'a.note', 'cache.hit'].map((name) => event(name))]
  assert.equal([hidden.every(isPrivateEvent), shown.some(isPrivateEvent)], [true, false])
})

test('a result holds the reasoning, the open calls and what its END says', async () => {
  const malformed = { ...call, malformed: '{' }
  const open = await collect([
    reasoning('H'),
    reasoning('m'),
    toolCall(malformed),
    step('tool_use'),
    { type: 'END' } as Frame,
  ])
  assert.equal([open.reasoning, open.reason, open.pending], ['Hm', 'end', [{ ...malformed, awaiting: 'result' }]])
  const marks = { responseId: 'r', logprobs: [{ token: 'a', logprob: 0 }] }
  const whole = await collect([text('a'), step('end', { ...marks, refusal: 'No' }), end('end', { output: 0 })])
  assert.equal([whole.responseId, whole.logprobs, whole.detail, whole.output], ['r', marks.logprobs, 'No', 0])
  assert.equal(Object.keys(await collect([end()])).sort(), [
    'iterations',
    'messages',
    'reason',
    'reasoning',
    'text',
    'toolCalls',
    'usage',
  ])
})

test('calls that a conversation moved on from are closed, and those at its end stay open', () => {
  const closed = { role: 'tool', content: [{ ...answered.content[0], output: 'No', isError: true }] }
  assert.equal(closeAbandonedCalls([calling, user, user, calling], 'No'), [calling, closed, user, user, calling])
  const whole = [user, calling, answered, assistant]
  assert.equal(closeAbandonedCalls(whole, 'No'), whole)
  assert.is.not(closeAbandonedCalls(whole, 'No'), whole)
  assert.equal(
    [whole, [calling, answered, answered], [{ role: 'user', content: 'Hi' }]].map((each) =>
      isNormalForm(each as never),
    ),
    [true, false, false],
  )
})

test('a reply must speak after a user, unless tool results came before', () => {
  const conversations = [[user], [answered, assistant, user], [answered, user, user], [user, assistant], []]
  assert.equal(conversations.map(followsUser), [true, true, false, false, false])
  const full = [text('a'), toolCall(call), message(assistant), end('end', { output: 0 })]
  const empty = [
    text(' '),
    toolInput(call, '{'),
    reasoning('a', { opaque: 1 }),
    reasoning(''),
    reasoning('', { opaque: 1 }),
    message(user),
    end(),
    step('end'),
  ]
  assert.equal([full.every(isSubstance), empty.some(isSubstance)], [true, false])
})

test('pieces are joined within their kind, and cut between characters', () => {
  const signed = reasoning('', { opaque: 1 })
  const other = { ...call, id: 'b' }
  const frames = [
    text(''),
    reasoning('a'),
    reasoning('b'),
    signed,
    text('c'),
    text('d'),
    toolInput(call, '{'),
    toolInput(call, '}'),
    toolInput(other, '{'),
    toolCall(call),
  ]
  assert.equal(joinPieces(frames), [
    reasoning('ab'),
    signed,
    text('cd'),
    toolInput(call, '{}'),
    toolInput(other, '{'),
    toolCall(call),
  ])
  const cuts = (...args: number[]) =>
    splitsOf([step('end'), text('a😀cde')], ...args).map((each) =>
      each
        .slice(1)
        .map(({ content }: any) => content.text)
        .join('|'),
    )
  assert.equal(cuts(), ['a|😀cde', 'a😀|cde', 'a😀c|de', 'a😀cd|e'])
  assert.equal(cuts(2, 2), ['a😀|cd|e'])
})

test('blocks stay blocks, and their text is cut as one', () => {
  const image = { type: 'image', mediaType: 'image/png', data: 'AA' }
  const words = { type: 'text', text: 'a'.repeat(100) }
  assert.equal([image, [words, image]].map(renderOutput), [[image], [words, image]])
  for (const data of [
    [],
    [{ ...words, score: 1 }],
    [{ type: 'text', text: 1 }],
    [words, 1],
    { type: 'video', url: 'u' },
  ]) {
    assert.is(renderOutput(data), JSON.stringify(data))
  }
  const seen = (maxBytes: number) =>
    toResultBlock({ ...toolResult(call, [image, words, words]).content, maxBytes } as never)
  assert.equal([seen(201).output, cutSizeOf(seen(201))], [[image, words, words], undefined])
  const [first, ...rest] = seen(200).output as any[]
  assert.equal([first.text.length, rest, cutSizeOf(seen(200))], [200, [image], 201])
})

test('a number is exact whatever its zeros, and a trace keeps no setting that may hold a key', () => {
  assert.equal(['100000000000000000000000', '1e23', '100000000000000000000001'].map(isExactNumber), [true, true, false])
  assert.equal(keptSettings({ seed: 1, systemSuffix: 'a', metadata: {}, providerOptions: {} }), {
    seed: 1,
    systemSuffix: 'a',
  })
  assert.equal(['', 'a'].map(systemBlocks), [[], [{ type: 'text', text: 'a' }]])
})

test('what is derived from a message is derived again only when the message was edited', () => {
  let count = 0
  const derive = perMessage(() => ++count)
  const own: any = said('user')
  const edits = [
    () => (own.content[0].text = 'Other'),
    () => own.content.push({ type: 'text', text: null }),
    () => (own.content[1].more = 1),
    () => ((own.content[1].less = 1), delete own.content[1].more),
    () => own.content.pop(),
  ]
  for (const [index, edit] of [() => {}, ...edits].entries()) {
    edit()
    assert.equal([derive(own), derive(own)], [index + 1, index + 1])
  }
})

test('a scan goes on from the messages that it has seen', () => {
  let steps = 0
  const scan = scanMessages(
    '',
    (state, { role }, previous) => (steps++, `${state}${previous?.role[0] ?? '-'}${role[0]} `),
  )
  assert.equal([scan([user, assistant]), scan([user, assistant, answered]), steps], ['-u ua ', '-u ua at ', 3])
  assert.equal([scan([user]), scan([user, answered]), scan([]), steps], ['-u ', '-u ut ', '', 4])
})

test('a conversation is mapped as it stands, however it was grown, cut or edited since', () => {
  const edit = fc.tuple(fc.constantFrom('add', 'cut', 'copy', 'word', 'field', 'block'), fc.nat(20))
  const property = fc.property(fc.array(edit, { minLength: 10, maxLength: 40 }), (edits) => {
    const map = mapMessages((each) => structuredClone(each))
    const messages: any[] = [said('user')]
    for (const [index, [kind, place]] of edits.entries()) {
      const at = place % messages.length
      if (kind === 'add') messages.push(said('assistant'), said('user'))
      if (kind === 'cut') messages.length = at + 1
      if (kind === 'copy') messages[at] = said('user', `Copy ${index}`)
      if (kind === 'word') messages[at].content[0].text = `Word ${index}`
      if (kind === 'field') messages[at].content[0][`field${index}`] = index
      if (kind === 'block') messages[at].content.push({ type: 'text', text: 'More' })
      assert.equal(map(messages), messages)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 100 })
})

test('each guard knows its own frames', () => {
  const frames = [
    param('seed', 1),
    param('label', 'a'),
    toolCall(call),
    reasoning('a'),
    citation({ url: 'u' }),
    event('a'),
  ]
  const which = (guard) => frames.flatMap((frame, index) => (guard(frame) ? index : []))
  assert.equal([(frame) => isParam(frame, 'seed'), isToolCall, isProvisional].map(which), [[0], [2], [2, 3, 4]])
  assert.throws(
    () => message({ role: 'system', content: 'a' } as never),
    /role must be user, assistant or tool, not "system"/,
  )
  assert.throws(() => message({ role: 'user', content: [{ text: 'a' }] } as never), /each with a type/)
})

test('the fold joins reasoning up to its signature, and keeps no empty block or message', async () => {
  const pieces = [reasoning('a'), reasoning('b', { opaque: 1 }), reasoning('', { opaque: 2 }), reasoning(''), text('')]
  assert.equal((await collect([...pieces, end()])).messages[0]!.content, [
    { type: 'reasoning', text: 'ab', opaque: 1 },
    { type: 'reasoning', text: '', opaque: 2 },
  ])
  assert.equal((await collect([reasoning('a'), abort()])).messages, [])
  assert.equal((await collect([text('a'), step('end'), text('b')])).messages.map(textOf), ['a', 'b'])
})

test('a call is closed wherever the conversation left it, and split results are joined', () => {
  const other = { role: 'tool', content: [{ ...answered.content[0], id: 'b' }] } as Message
  const roles = (...messages: Message[]) =>
    closeAbandonedCalls(messages, 'No')
      .map(({ role, content }) => `${role} ${content.length}`)
      .join()
  assert.is(roles(user, calling, assistant), 'user 1,assistant 1,tool 1,assistant 1')
  assert.is(roles(user, calling, other, user), 'user 1,assistant 1,tool 2,user 1')
  assert.is(roles(user, calling, answered, other), 'user 1,assistant 1,tool 2')
})

test.run()

/**
 * A one-layer Llama with weights set by hand. It finds the latest cue in its prompt, and recites that cue's reply.
 * All else is the server's own work: validation, templates, grammars, the window, usage and cancellation.
 */
import { toGguf, type Tensor } from './gguf.ts'

const END = '<|end|>'
const GREETING = ['Good', ' day.', END]
const callOf = (name: string, json: string) => ['<call>', `{"name": "${name}", "arguments": ${json}}`, '</call>', END]

/** Each reply as its tokens. The templates open every user turn and tool result with a cue for the greeting. */
const REPLIES: Record<string, string[]> = {
  '<|user|>': GREETING,
  '<|result|>': GREETING,
  '#agree': ['Very', ' well.', END],
  '#think': ['<think>', 'Let me see.', '</think>', ...GREETING],
  '#ramble': [' and on', ' and on'],
  '#look': callOf('look', '{"place": "attic"}'),
  '#submit': callOf('answer', '{"city": "Oslo"}'),
  '#json': ['{"city": "Oslo"}', END],
}

/** Each of these words is one token. Other English costs a token for about two letters. */
export const FILLER = 'the old mill by the river ground wheat for every farm in the long valley until winter came'

const WIDTH = 64
const KIND = { normal: 1, unknown: 2, control: 3, whole: 4, byte: 6 }

/** SentencePiece writes a space as this. */
const spelled = (text: string) => text.replaceAll(' ', '▁')

function vocabulary(): Map<string, number> {
  const kinds = new Map<string, number>()
  const add = (kind: number, texts: string[]) => texts.forEach((text) => kinds.has(text) || kinds.set(text, kind))
  const range = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => from + at)
  const letters = 'abcdefghijklmnopqrstuvwxyz'.split('')
  const recited = Object.values(REPLIES).flat()
  add(KIND.unknown, ['<unk>'])
  add(KIND.control, ['<s>', END, '<|system|>', '<|model|>'])
  add(KIND.whole, [...Object.keys(REPLIES), ...recited.filter((text) => text.startsWith('<'))])
  add(
    KIND.byte,
    range(0, 256).map((byte) => `<0x${Buffer.of(byte).toString('hex').toUpperCase()}>`),
  )
  add(
    KIND.normal,
    range(32, 127).map((code) => spelled(String.fromCharCode(code))),
  )
  add(
    KIND.normal,
    ['▁', ...letters].flatMap((first) => letters.map((second) => first + second)),
  )
  // The tokenizer reaches a word only through its prefixes.
  for (const word of FILLER.split(' '))
    add(
      KIND.normal,
      range(1, word.length + 1).map((n) => `▁${word.slice(0, n)}`),
    )
  add(KIND.normal, recited.map(spelled))
  return kinds
}

function matrix(rows: number) {
  const values = new Float32Array(rows * WIDTH)
  const set = (row: number, column: number, value: number) => void (values[row * WIDTH + column] = value)
  return { shape: [WIDTH, rows], values, set }
}

/** Rotary pair 8 turns by 2^-12 radians for each token, and pair 31 as good as not at all. */
const ROTARY = { base: 2 ** 48, slow: 2 * 8, still: 2 * 31 }

function weights(tokens: string[]): Record<string, Tensor> {
  const cues = Object.keys(REPLIES)
  const recited = [...new Set(Object.values(REPLIES).flat())].map(spelled)
  // What each dimension of the hidden state means. A token's embedding has a 1 at "always" and at what it is.
  const dimensions = ['always', 'other', ...cues, ...recited, ...cues.map((cue) => `latest ${cue}`)]
  if (dimensions.length > WIDTH) throw new RangeError('The toy model has too many replies for its width')
  const at = (meaning: string) => dimensions.indexOf(meaning)
  const idOf = (text: string) => tokens.indexOf(spelled(text))

  const embedding = matrix(tokens.length)
  for (const [id, token] of tokens.entries()) {
    embedding.set(id, at('always'), 1)
    embedding.set(id, at(cues.includes(token) || recited.includes(token) ? token : 'other'), 1)
  }

  // Attention scores a cue at a constant less the sine of its distance, and all else at 0. So the latest cue wins.
  const [query, key, value, out] = [matrix(WIDTH), matrix(WIDTH), matrix(WIDTH), matrix(WIDTH)]
  query.set(ROTARY.still, at('always'), 512)
  query.set(ROTARY.slow, at('always'), 256)
  for (const [index, cue] of cues.entries()) {
    key.set(ROTARY.still, at(cue), 256)
    key.set(ROTARY.slow + 1, at(cue), -256)
    value.set(index, at(cue), 1)
    out.set(at(`latest ${cue}`), index, 1)
  }

  // A token scores for following the last one, then for being in the cue's reply, then for opening a reply.
  const output = matrix(tokens.length)
  for (const [cue, reply] of Object.entries(REPLIES)) {
    for (const [index, token] of reply.entries()) {
      if (index > 0) output.set(idOf(token), at(spelled(reply[index - 1]!)), 240)
      output.set(idOf(token), at(`latest ${cue}`), 120)
    }
    output.set(idOf(reply[0]!), at('always'), 30)
    output.set(idOf(reply[0]!), at(`latest ${cue}`), 160)
  }

  // These weights undo the normalisation of an embedding.
  const norm = { shape: [WIDTH], values: new Float32Array(WIDTH).fill(Math.sqrt(2 / WIDTH)) }
  const layer = { attn_norm: norm, attn_q: query, attn_k: key, attn_v: value, attn_output: out, ffn_norm: norm }
  const idle = { ffn_gate: matrix(WIDTH), ffn_up: matrix(WIDTH), ffn_down: matrix(WIDTH) }
  return {
    'token_embd.weight': embedding,
    ...Object.fromEntries(Object.entries({ ...layer, ...idle }).map(([name, each]) => [`blk.0.${name}.weight`, each])),
    'output_norm.weight': norm,
    'output.weight': output,
  }
}

/** The model as a GGUF file. */
export function toyModel(): Buffer {
  const kinds = vocabulary()
  const tokens = [...kinds.keys()]
  return toGguf(
    {
      'general.architecture': 'llama',
      'general.name': 'toy',
      'general.file_type': 0,
      'llama.block_count': 1,
      'llama.context_length': 32_768,
      'llama.embedding_length': WIDTH,
      'llama.feed_forward_length': WIDTH,
      'llama.vocab_size': tokens.length,
      'llama.attention.head_count': 1,
      'llama.attention.head_count_kv': 1,
      'llama.attention.layer_norm_rms_epsilon': { float: 1e-9 },
      'llama.rope.dimension_count': WIDTH,
      'llama.rope.freq_base': { float: ROTARY.base },
      'tokenizer.ggml.model': 'llama',
      'tokenizer.ggml.tokens': tokens,
      'tokenizer.ggml.token_type': Int32Array.from(kinds.values()),
      'tokenizer.ggml.scores': Float32Array.from(tokens, ({ length }) => length),
      'tokenizer.ggml.unknown_token_id': tokens.indexOf('<unk>'),
      'tokenizer.ggml.bos_token_id': tokens.indexOf('<s>'),
      'tokenizer.ggml.eos_token_id': tokens.indexOf(END),
      'tokenizer.ggml.add_space_prefix': false,
    },
    weights(tokens),
  )
}

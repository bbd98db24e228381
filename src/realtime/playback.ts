/** One item of a response: what has arrived of it, and how much of that the reader has taken. */
import { audio, text, type Frame, type ToolCall } from 'it-harness'
import Queue from 'yocto-queue'
import type { AudioFormat } from './options.ts'

/** About what a queued piece costs beside its own bytes. */
const OVERHEAD_BYTES = 64

/** Where a word can end. Chinese and Japanese have no spaces. */
const WORD_END = /[\s\u3000-\u9fff]|$/

export interface Playback {
  readonly id: string
  /** The words that the reader has taken. */
  said: string
  arrivedBytes: number
  heardBytes: number
  unreadBytes: number
  isComplete: boolean
  /** The id and name of a call whose arguments are arriving, and then the whole call. */
  opened?: Pick<ToolCall, 'id' | 'name'>
  call?: ToolCall
  addSound(data: string): void
  addTranscript(words: string): void
  /** Output that is not spoken, and so waits for no sound. */
  addFrame(frame: Frame<'TEXT' | 'TOOL'>): void
  takeSound(): Frame | undefined
  /** Words that the sound taken so far has said. */
  takeHeardWords(): Frame | undefined
  /** With `awaitsSound`, words that have come after the last sound wait for their own. */
  take(awaitsSound: boolean): Frame | undefined
  discard(): void
}

/** A transcript runs ahead of its sound and has no timing. So it goes out at the same share as the sound has. */
export function createPlayback(id: string, format: AudioFormat): Playback {
  const sounds = new Queue<string>()
  const transcript = new Queue<{ words: string; afterBytes: number }>()
  const frames = new Queue<Frame<'TEXT' | 'TOOL'>>()
  let arrivedLength = 0

  const sizeOf = ({ content }: Frame<'TEXT' | 'TOOL'>): number =>
    OVERHEAD_BYTES + ('text' in content ? content.text.length : 0)

  function takeWords(length: number): Frame {
    const piece = transcript.peek()!
    const words = piece.words.slice(0, length + piece.words.slice(length).search(WORD_END))
    piece.words = piece.words.slice(words.length)
    playback.unreadBytes -= words.length + (piece.words === '' ? OVERHEAD_BYTES : 0)
    if (piece.words === '') transcript.dequeue()
    playback.said += words
    return text(words)
  }

  const playback: Playback = {
    id,
    said: '',
    arrivedBytes: 0,
    heardBytes: 0,
    unreadBytes: 0,
    isComplete: false,
    addSound(data) {
      sounds.enqueue(data)
      playback.arrivedBytes += Buffer.byteLength(data, 'base64')
      playback.unreadBytes += OVERHEAD_BYTES + data.length
    },
    addTranscript(words) {
      transcript.enqueue({ words, afterBytes: playback.arrivedBytes })
      arrivedLength += words.length
      playback.unreadBytes += OVERHEAD_BYTES + words.length
    },
    addFrame(frame) {
      frames.enqueue(frame)
      playback.unreadBytes += sizeOf(frame)
    },
    takeSound() {
      const data = sounds.dequeue()
      if (data === undefined) return undefined
      playback.heardBytes += Buffer.byteLength(data, 'base64')
      playback.unreadBytes -= OVERHEAD_BYTES + data.length
      return audio(data, format)
    },
    takeHeardWords() {
      const { heardBytes, arrivedBytes, said } = playback
      if ((transcript.peek()?.afterBytes ?? Infinity) >= heardBytes) return undefined
      const due = Math.floor((arrivedLength * heardBytes) / arrivedBytes) - said.length
      return due > 0 ? takeWords(due) : undefined
    },
    take(awaitsSound) {
      const frame = frames.dequeue()
      if (frame) {
        playback.unreadBytes -= sizeOf(frame)
        if (frame.type === 'TEXT') playback.said += frame.content.text
        return frame
      }
      if (sounds.size > 0) return playback.takeHeardWords() ?? playback.takeSound()
      const piece = transcript.peek()
      const isEarly = awaitsSound && !playback.isComplete && piece?.afterBytes === playback.arrivedBytes
      return piece && !isEarly ? takeWords(Infinity) : undefined
    },
    discard() {
      for (const queue of [sounds, transcript, frames]) queue.clear()
      playback.unreadBytes = 0
    },
  }
  return playback
}

/** The user's sound on its way to the server. It waits for no turn. */
import type { Frame } from 'it-harness'
import type { Line } from './line.ts'
import { formatOf } from './options.ts'
import { newId } from './wire.ts'

/** A live microphone would otherwise dial a service that is down for each piece of sound. */
const REDIAL_MS = 1000
/** Base64 characters in one event. The protocol's limit is 15 MiB. */
const MAX_APPEND = 2 ** 20

export interface Microphone {
  /** It throws a TypeError for sound in another format. */
  append(sound: Frame<'AUDIO'>['content']): void
  /** Closes the user's turn, unless the server has, and says whether it did. */
  commit(isTyped: boolean): boolean
  /** Discards sound that only an END would close, and says whether there was any. */
  clear(): boolean
}

export function createMicrophone(line: Line): Microphone {
  const { speech, config } = line
  let dialledAt = -Infinity

  return {
    append({ data, mediaType }) {
      if (typeof data !== 'string') throw new TypeError('The data of an AUDIO frame must be a string of base64')
      if (formatOf(mediaType) !== config.format) {
        const what = config.format === 'audio/pcm' ? '16-bit mono samples at 24 kHz' : 'G.711 at 8 kHz'
        throw new TypeError(`This connection takes ${config.format}, which is ${what} with no header, not ${mediaType}`)
      }
      if (!line.socket) {
        const delayMs = config.clock.now() < dialledAt + 2 * REDIAL_MS ? REDIAL_MS : 0
        dialledAt = config.clock.now()
        line.connect(delayMs)
      }
      for (let at = 0; at < data.length && line.socket; at += MAX_APPEND) {
        speech.hasAudio = true
        line.socket.send({ type: 'input_audio_buffer.append', audio: data.slice(at, at + MAX_APPEND) })
      }
    },
    commit(isTyped) {
      // Beside an open microphone, a typed request or a tool's result has no sound of its own.
      if (!speech.hasAudio || (isTyped && speech.isDetected && !speech.isSpeaking())) return false
      speech.hasAudio = false
      speech.commits++
      line.connect().send({ type: 'input_audio_buffer.commit', event_id: newId('commit') })
      return true
    },
    clear() {
      if (!speech.hasAudio || config.turnDetection !== false) return false
      speech.hasAudio = false
      line.socket?.send({ type: 'input_audio_buffer.clear', event_id: newId('tidy') })
      return true
    },
  }
}

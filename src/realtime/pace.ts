import { sleep, systemClock, type Clock, type Stage } from 'it-harness'
import { BYTES_PER_MS, formatOf } from './options.ts'

export interface PaceOptions {
  /** How far it may run ahead of the sound, so that a player never runs dry: 100 ms by default. */
  leadMs?: number
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

/**
 * A stage that reads AUDIO no faster than it plays. Put it before a player that takes all it is given, such as a phone
 * line, so that an interruption finds the unplayed sound still unread. It also makes a live microphone of a recording.
 */
export function paceAudio({ leadMs = 100, clock = systemClock }: PaceOptions = {}): Stage {
  if (!(leadMs >= 0)) throw new RangeError(`paceAudio: leadMs must be 0 or more, not ${leadMs}`)

  return async function* (input, run) {
    let playsUntil = -Infinity
    for await (const frame of input) {
      if (frame.type === 'ABORT') playsUntil = -Infinity
      if (frame.type === 'AUDIO') {
        const { data, mediaType } = frame.content
        const format = formatOf(mediaType)
        if (!format)
          throw new TypeError(`paceAudio: it knows ${Object.keys(BYTES_PER_MS).join(', ')}, not ${mediaType}`)
        playsUntil = Math.max(playsUntil, clock.now()) + Buffer.byteLength(data, 'base64') / BYTES_PER_MS[format]
      }
      yield frame
      const aheadMs = playsUntil - leadMs - clock.now()
      // After a stop, the frames that settle the run go on at once.
      if (frame.type === 'AUDIO' && aheadMs > 0) await sleep(aheadMs, run?.signal, clock).catch(() => {})
    }
  }
}

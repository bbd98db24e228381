/** Steering for a duplex that takes it in the middle of an exchange. */
import type { Frame } from '../frames/types.ts'
import { noop, onAbort } from '../streams/signals.ts'
import type { Port } from './ports.ts'
import { readSteering } from './request.ts'
import type { Run } from './types.ts'
import { WholeRequest } from './whole-request.ts'

export interface PeerSteering {
  /** Starts passing on what arrives. Call it once the request has been written. */
  begin(run: Run, port: Port, onFailure: (thrown: unknown) => void): void
  /** Sees the reply. The peer gives back each message that it takes. */
  add(frame: Frame): void
  /** Passes on nothing more, and gives the messages that the peer has not taken. */
  end(): Frame[]
}

export function createPeerSteering(): PeerSteering {
  const untaken: Frame[] = []
  let stops = [noop]
  let isOver = false

  function end(): Frame[] {
    isOver = true
    stops.forEach((stop) => stop())
    return untaken
  }

  return {
    begin({ inbox, signal }, port, onFailure) {
      if (!inbox?.watch || isOver) return
      let sending = Promise.resolve()
      async function send(): Promise<void> {
        if (isOver) return
        for (const frame of new WholeRequest(readSteering(await inbox!.take(false)).request)) {
          if (frame.type === 'MESSAGE') untaken.push(frame)
          if (frame.type !== 'END' && !isOver) port.write(frame)
        }
      }
      const onArrival = (): void => void (sending = sending.then(send).catch(onFailure))
      stops = [inbox.watch(onArrival)]
      stops.push(onAbort(signal, end))
      onArrival()
    },
    add(frame) {
      if (frame.type === 'MESSAGE' && frame.content.role === 'user') untaken.shift()
    },
    end,
  }
}

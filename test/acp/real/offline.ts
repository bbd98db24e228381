import { networkInterfaces } from 'node:os'
import * as assert from 'uvu/assert'

/** A real program is never started where it could reach another machine. */
export function assertOffline() {
  assert.equal(Object.keys(networkInterfaces()), ['lo'], 'Run this through real.slow.ts, which takes the network away')
}

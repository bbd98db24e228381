/** SHA-256 on any runtime. Web Crypto's is asynchronous, and cannot be fed in parts. */
import { sha256 as algorithm } from '@noble/hashes/sha2.js'
import { bytesToHex } from '@noble/hashes/utils.js'
import { toUtf8 } from './bytes.ts'

export interface Hash {
  /** Adds a text, as UTF-8, and gives this hash. */
  update(text: string): Hash
  /** A hash that goes on from here by itself. */
  copy(): Hash
  /** The digest so far, in hex. More can be added afterwards. */
  hex(): string
}

export function createHash(state = algorithm.create()): Hash {
  const hash: Hash = {
    update: (text) => (state.update(toUtf8(text)), hash),
    copy: () => createHash(state.clone()),
    hex: () => bytesToHex(state.clone().digest()),
  }
  return hash
}

/** The digest of a text's UTF-8, in hex. */
export function sha256(text: string): string {
  return bytesToHex(algorithm(toUtf8(text)))
}

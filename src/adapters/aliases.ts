/** Stable stand-ins for names and ids that a provider would refuse. */
import { sha256 } from '../platform/digest.ts'

const TOOL_NAME = /^[\w-]{1,64}$/

/** Nine letters and digits: the one form of call id that every provider takes. */
export function digest(text: string): string {
  return sha256(text).slice(0, 9)
}

export function toolAlias(name: string): string {
  return TOOL_NAME.test(name) ? name : `${name.replace(/[^\w-]/g, '_').slice(0, 54)}_${digest(name)}`
}

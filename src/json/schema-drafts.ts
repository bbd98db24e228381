/** Schemas come from other languages and older drafts, whose forms today's validators and services refuse or misread. */
import type { JsonSchema } from '../frames/params.ts'
import { describing, mapChildren, without } from './schema-walk.ts'

/** The keywords for which null is a value. Elsewhere it is how Go and Java write a keyword that is not set. */
const TAKES_NULL = new Set(['const', 'default'])
const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const

/** A copy with the same meaning in draft 2020-12. Draft 3's `required: true` is only described. */
export function toCurrentDraft(schema: JsonSchema): JsonSchema {
  const unset = Object.keys(schema).filter((key) => schema[key] === null && !TAKES_NULL.has(key))
  let node = without(mapChildren(schema, toCurrentDraft), unset)
  for (const [flag, bound] of BOUNDS) {
    if (typeof node[flag] !== 'boolean') continue
    node = node[flag] && bound in node ? without({ ...node, [flag]: node[bound] }, [bound]) : without(node, [flag])
  }
  if (typeof node.pattern === 'string') node.pattern = toUnicodePattern(node.pattern)
  return typeof node.required === 'boolean' ? describing(node, ['required']) : node
}

/** With the `u` flag, a needless escape such as `\_` is an error, and so is Python's `(?P<name>`. */
function toUnicodePattern(pattern: string): string {
  try {
    RegExp(pattern, 'u')
    return pattern
  } catch {
    return pattern.replace(/\\.|\(\?P</g, (token) => {
      if (token === '(?P<') return '(?<'
      return /[-_ !"#%&',:;<=>@`~]/.test(token[1]!) ? `\\x${token.charCodeAt(1).toString(16)}` : token
    })
  }
}

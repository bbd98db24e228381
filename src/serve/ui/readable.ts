import type { UIMessageChunk7 as Chunk } from './types.ts'

/** The fields that hold what a model or a tool wrote. */
const FREE_FIELDS = ['input', 'output', 'data', 'approvalDescriptor']

/** The AI SDK ends its stream at a chunk with `__proto__` or `constructor.prototype`, so such a value goes as JSON text. */
export function readable(chunk: Chunk): Chunk {
  const fields = chunk as Record<string, unknown>
  const key = FREE_FIELDS.find((each) => typeof fields[each] === 'object' && namesPrototype(fields[each]))
  return key ? { ...chunk, [key]: JSON.stringify(fields[key]) } : chunk
}

function namesPrototype(value: unknown): boolean {
  // A set visits what is added to it on the way, and each object once.
  const nodes = new Set([value])
  for (const node of nodes) {
    if (typeof node !== 'object' || node === null || ArrayBuffer.isView(node)) continue
    for (const [key, child] of Object.entries(node)) {
      if (typeof child === 'object' && child !== null) nodes.add(child)
      if (key === '__proto__' || (key === 'constructor' && nodes.has(child) && Object.hasOwn(child, 'prototype')))
        return true
    }
  }
  return false
}

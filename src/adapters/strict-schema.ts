import type { JsonSchema } from '../frames/params.ts'

/** A schema as an SDK rewrites it for its provider's strict mode, or nothing if that mode cannot express it. */
export function strictSchema(schema: JsonSchema, rewrite: (schema: JsonSchema) => object): object | undefined {
  try {
    return hasFreeKeys(schema) ? undefined : rewrite(schema)
  } catch {
    return undefined
  }
}

/** The SDKs close such an object without a word, which leaves `{}` as its only value. */
function hasFreeKeys(schema: unknown): boolean {
  if (typeof schema !== 'object' || schema === null) return false
  const { type, properties, additionalProperties = !properties } = schema as JsonSchema
  return ([type].flat().includes('object') && additionalProperties !== false) || Object.values(schema).some(hasFreeKeys)
}

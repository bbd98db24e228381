import type { JsonSchema } from '../../frames/params.ts'

export const PATH: JsonSchema = { type: 'string', description: 'Relative to the root' }

export const PATTERN: JsonSchema = { type: 'string', minLength: 1, maxLength: 1000 }

export function object(required: Record<string, JsonSchema>, optional: Record<string, JsonSchema> = {}): JsonSchema {
  return { type: 'object', properties: { ...required, ...optional }, required: Object.keys(required) }
}

/**
 * A model passes a long integer as a string, since a JavaScript number would round it. Where the server's schema asks
 * for a number, the digits go out as one. Node 20 has no `JSON.rawJSON`, so they are marked and unquoted afterwards.
 */
import { randomUUID } from 'node:crypto'
import type { JsonSchema } from '../../frames/params.ts'
import { isObject } from '../../json/parse.ts'

const MARK = randomUUID()
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g')

export const unquoteLongIntegers = (json: string): string => json.replace(MARKED, '$1')

export function markLongIntegers(input: unknown, root: JsonSchema): unknown {
  /** The schemas, and all that they refer to or combine. */
  function expand(schemas: unknown[]): Record<string, unknown>[] {
    const all = new Set(schemas.filter(isObject))
    for (const { $ref, anyOf, oneOf, allOf } of all) {
      const keys = typeof $ref === 'string' ? $ref.split('/').slice(1) : undefined
      const target = keys?.reduce<unknown>((at, key) => (isObject(at) ? at[key] : undefined), root)
      for (const each of [target, anyOf, oneOf, allOf].flat().filter(isObject)) all.add(each)
    }
    return [...all]
  }

  function mark(value: unknown, given: unknown[]): unknown {
    const schemas = expand(given)
    if (Array.isArray(value)) {
      return value.map((item, at) =>
        mark(
          item,
          schemas.map((each) => itemSchema(each, at)),
        ),
      )
    }
    if (isObject(value)) {
      const within = (key: string): unknown[] => schemas.map((each) => propertySchema(each, key))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mark(item, within(key))]))
    }
    if (typeof value !== 'string' || !/^-?[1-9]\d{15,}$/.test(value)) return value
    const types = schemas.flatMap(({ type }) => type)
    const wantsNumber = !types.includes('string') && (types.includes('integer') || types.includes('number'))
    return wantsNumber ? { toJSON: () => MARK + value } : value
  }

  return mark(input, [root])
}

function itemSchema({ prefixItems, items }: Record<string, unknown>, at: number): unknown {
  const tuple = [prefixItems, items].find(Array.isArray)
  return tuple?.[at] ?? items
}

function propertySchema({ properties, additionalProperties }: Record<string, unknown>, key: string): unknown {
  return isObject(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties
}

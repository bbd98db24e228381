/** SKILL.md, by https://agentskills.io/specification */
import type Yaml from 'yaml'
import { describeError } from '../../frames/errors.ts'

export interface SkillFile {
  name: string
  description: string
  body: string
  /** Departures from the specification that do not keep the skill from working. */
  remarks: string[]
}

const MAX_NAME_LENGTH = 64
const MAX_DESCRIPTION_LENGTH = 1024
const MAX_FRONT_MATTER_LENGTH = 64 * 1024

/** It throws, with the cause, for a file that cannot be used. */
export async function parseSkillFile(source: string, folderName: string): Promise<SkillFile> {
  const yaml = (await import('yaml')).default // It is CommonJS, which would keep an ESM bundle of any tool from loading.
  const lines = source.trimStart().split(/\r\n|\r|\n/)
  const isFence = (line: string): boolean => line.trimEnd() === '---'
  if (!isFence(lines[0]!)) throw new Error('it does not start with front matter, between two --- lines')
  const close = lines.findIndex((line, index) => index > 0 && isFence(line))
  if (close < 0) throw new Error('its front matter has no closing --- line')

  const fields = parseFrontMatter(yaml, lines.slice(0, close).join('\n'))
  const name = requireText(fields, 'name').normalize('NFC')
  const description = requireText(fields, 'description')
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]*$/u.test(name)) {
    throw new Error(`its name, ${JSON.stringify(name)}, should be lower-case letters, digits and hyphens`)
  }

  const remarks: string[] = []
  if (name.length > MAX_NAME_LENGTH || name !== name.toLowerCase() || /[ ._:]|--|-$/.test(name)) {
    remarks.push(`a name should be at most ${MAX_NAME_LENGTH} lower-case letters, digits and single hyphens`)
  }
  if (name !== folderName.normalize('NFC')) remarks.push(`its name, ${name}, is not that of its folder`)
  if (description.length > MAX_DESCRIPTION_LENGTH) {
    remarks.push(`its description is longer than ${MAX_DESCRIPTION_LENGTH} characters`)
  }
  return {
    name,
    description,
    body: lines
      .slice(close + 1)
      .join('\n')
      .trim(),
    remarks,
  }
}

function parseFrontMatter(yaml: typeof Yaml, source: string): unknown {
  if (source.length > MAX_FRONT_MATTER_LENGTH) {
    throw new Error(`its front matter is longer than ${MAX_FRONT_MATTER_LENGTH} characters`)
  }
  try {
    const fields = readYaml(yaml, source)
    if (fields?.name && fields.description) return fields
  } catch {
    // Other agents read front matter line by line, so published skills have fields that are not YAML.
  }
  const entries = source.split(/\n(?=[^\s#][^\n:]*:(?:\s|$))/)
  return { name: readField(yaml, entries, 'name'), description: readField(yaml, entries, 'description') }
}

/** Every value is text, so that `name: 2048` is a name. */
function readYaml(yaml: typeof Yaml, source: string): Record<string, unknown> | null {
  return yaml.parse(source, { schema: 'failsafe', logLevel: 'error' }) as Record<string, unknown> | null
}

/** One field on its own, so that no other field can cost the skill. */
function readField(yaml: typeof Yaml, entries: string[], key: string): unknown {
  const start = new RegExp(`^["']?${key}["']? *:\\s*`)
  // A line that is not indented, such as a stray word, is no part of the value.
  const entry = entries.find((each) => start.test(each))?.split(/\n(?=\S)/)[0]
  if (entry === undefined) return undefined
  try {
    return readYaml(yaml, entry)?.[key]
  } catch (cause) {
    // Prose such as `Use when: ...` or `"Deploy" runs ...` is taken as written. A quote that never closes is a mistake.
    const written = entry.replace(start, '')
    if (!/^(?:"[^"]*|'[^']*|[|>].*)$/s.test(written)) return written.replace(/\s*\n\s*/g, ' ')
    throw new Error(`its ${key} is not YAML: ${describeError(cause).split(':\n')[0]}`, { cause })
  }
}

function requireText(fields: unknown, key: string): string {
  const value = (fields as Record<string, unknown> | null)?.[key] ?? ''
  if (typeof value !== 'string') throw new Error(`its ${key} must be text`)
  if (value.trim() === '') throw new Error(`its front matter has no ${key}`)
  return value.trim()
}

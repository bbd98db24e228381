import type { Extension } from '../../parts/extension.ts'
import { noop } from '../../streams/signals.ts'
import { LINE_RANGE, pageOfText, type LineRange } from '../files/paging.ts'
import { walk } from '../files/scan.ts'
import { object } from '../files/schemas.ts'
import { withoutBom } from '../files/workspace.ts'
import type { Tool } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { createWarn, type WarningOptions } from '../warnings.ts'
import { findSkills, SKILL_FILE, type Skill } from './find-skills.ts'

export interface SkillsOptions extends WarningOptions {
  /** The names of the skills whose instructions are in the system prompt from the start. */
  preload?: readonly string[]
}

export interface Skills extends Extension {
  tools: Tool[]
  skills: { name: string; description: string; folder: string }[]
}

const MAX_LISTED_FILES = 100

/**
 * Agent Skills, from folders that hold skills or are one. A broken skill is named in a warning and skipped.
 *
 * @example
 * const writer = agent({ model, extensions: [await loadSkills('./skills')] })
 */
export async function loadSkills(folders: string | readonly string[], options: SkillsOptions = {}): Promise<Skills> {
  const found = await findSkills([folders].flat(), createWarn(options))
  const all = [...found.values()]
  const preloaded = Array.from(new Set(options.preload), async (name) => {
    const skill = found.get(name)
    if (!skill)
      throw new Error(
        `There is no skill ${name} to preload. The skills are: ${[...found.keys()].join(', ') || 'none'}.`,
      )
    return `The skill ${name} is loaded already:\n\n${await instructions(skill)}`
  })
  const system = [catalogue(all), ...(await Promise.all(preloaded))].join('\n\n')
  return {
    name: 'skills',
    skills: all.map(({ name, description, folder }) => ({ name, description, folder })),
    ...(all.length > 0 ? { system, tools: [loadTool(found)] } : { tools: [] }),
  }
}

function catalogue(skills: Skill[]): string {
  return [
    'Skills hold instructions for particular tasks. When a task fits one of these, call load_skill before you start.',
    ...skills.map(({ name, description }) => `- ${name}: ${description.replace(/\s+/g, ' ')}`),
  ].join('\n')
}

async function instructions({ body, files }: Skill, signal?: AbortSignal): Promise<string> {
  const bundled: string[] = []
  for await (const entries of walk(files, '', signal, noop)) {
    for (const { path, type } of entries) if (type === 'file' && path !== SKILL_FILE) bundled.push(path)
    if (bundled.length > MAX_LISTED_FILES) break
  }
  if (bundled.length === 0) return body
  const listed = bundled.length > MAX_LISTED_FILES ? [...bundled.slice(0, MAX_LISTED_FILES), 'and more'] : bundled
  return `${body}\n\nThe files of this skill, which load_skill gives by name and file:\n${listed.join('\n')}`
}

function loadTool(skills: Map<string, Skill>): Tool {
  return tool({
    name: 'load_skill',
    description: "Gives a skill's instructions, or one of the files that come with it.",
    inputSchema: object(
      { name: { type: 'string', enum: [...skills.keys()] } },
      { file: { type: 'string', description: "Relative to the skill's folder" }, ...LINE_RANGE },
    ),
    idempotent: true,
    async execute({ name, file, ...range }: { name: string; file?: string } & LineRange, { signal }) {
      const skill = skills.get(name)!
      return pageOfText(file ? withoutBom(await skill.files.read(file)) : await instructions(skill, signal), range)
    },
  })
}

import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { basename, join, resolve } from 'node:path'
import { describeError } from '../../frames/errors.ts'
import { diskFiles } from '../files/disk.ts'
import { createWorkspace, type Workspace } from '../files/workspace.ts'
import { parseSkillFile, type SkillFile } from './skill-file.ts'

export interface Skill extends SkillFile {
  folder: string
  /** The files of its folder, and no others. */
  files: Workspace
}

export const SKILL_FILE = 'SKILL.md'

/** The skills by name. Of two with one name, the first is kept. */
export async function findSkills(
  roots: readonly string[],
  warn: (message: string) => void,
): Promise<Map<string, Skill>> {
  const skills = new Map<string, Skill>()
  for (const root of roots) {
    const folders = await skillFolders(root)
    if (folders.length === 0) warn(`There is no ${SKILL_FILE} in ${root} or in a folder directly inside it.`)
    for (const folder of folders) {
      let skill: Skill
      try {
        skill = await readSkill(folder)
        const earlier = skills.get(skill.name)
        if (earlier) throw new Error(`${earlier.folder} has the name ${skill.name} already`)
      } catch (thrown) {
        warn(`The skill in ${folder} was skipped: ${describeError(thrown)}`)
        continue
      }
      skills.set(skill.name, skill)
      for (const remark of skill.remarks) warn(`The skill in ${folder} was loaded, but ${remark}`)
    }
  }
  return skills
}

async function skillFolders(root: string): Promise<string[]> {
  const names = await readdir(root).catch((cause: unknown) => {
    throw new Error(`The skills folder ${root} cannot be read: ${describeError(cause)}`, { cause })
  })
  if (names.includes(SKILL_FILE)) return [root]
  // A skill.md is found so that it gets a warning, where file names have a letter case.
  const isSkill = (folder: string): boolean => [SKILL_FILE, 'skill.md'].some((name) => existsSync(join(folder, name)))
  return names
    .sort()
    .map((name) => join(root, name))
    .filter(isSkill)
}

async function readSkill(folder: string): Promise<Skill> {
  const files = createWorkspace(diskFiles(folder), { privatePrefixes: ['.'] })
  return { ...(await parseSkillFile(await files.read(SKILL_FILE), basename(resolve(folder)))), folder, files }
}

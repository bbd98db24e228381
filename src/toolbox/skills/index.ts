export { loadSkills, type Skills, type SkillsOptions } from './load-skills.ts'

export * from '../toolbox/files/index.ts'
export * from '../toolbox/results/index.ts'
export * from '../toolbox/scripts/index.ts'
export * from '../toolbox/skills/index.ts'

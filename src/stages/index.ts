export { committed } from './committed.ts'
export { keyPatterns } from './key-patterns.ts'
export { redact, type RedactOptions } from './redact.ts'
export type { Pattern } from './scanner.ts'

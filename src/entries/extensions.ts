export type { Extension, Parts } from '../extensions/extension.ts'

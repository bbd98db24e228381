export { diskFiles } from './disk.ts'
export { fileTools, type FileToolsOptions } from './file-tools.ts'
export { memoryFiles } from './memory.ts'
export type { FileEntry, FileInfo, FileStorage } from './storage.ts'

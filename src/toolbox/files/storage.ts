export interface FileInfo {
  type: 'file' | 'directory'
  /** In bytes. */
  size: number
}

export interface FileEntry {
  name: string
  type: 'file' | 'directory' | 'link'
}

/**
 * Where the file tools keep files. Paths arrive clean: relative, with `/` between segments, and no `.` or `..`.
 * The root is `''`. The tools call `stat` first, so the other methods need not explain what is missing.
 */
export interface FileStorage {
  stat(path: string): Promise<FileInfo | undefined>
  /** What is directly in a directory, in any order. */
  list(path: string): Promise<FileEntry[]>
  read(path: string): Promise<Uint8Array>
  /** Replaces the file in one step, and makes the directories above it. */
  write(path: string, bytes: Uint8Array): Promise<void>
  remove(path: string): Promise<void>
  move(from: string, to: string): Promise<void>
  /** For a storage with links: the path that this one leads to. It throws when that is not inside. */
  resolve?(path: string): Promise<string>
  /** The same for all objects that stand for the same files, so that their changes take turns. */
  id?: string
}

/**
 * What only Node has, and the runtimes that imitate it. Entry points that also run on the web reach it through here
 * and never by an import, so they bundle for any runtime, and only the use of a file store needs a disk.
 */
import type * as fsSync from 'node:fs'
import type * as fs from 'node:fs/promises'
import type * as os from 'node:os'
import type * as path from 'node:path'
import type * as url from 'node:url'
import type * as util from 'node:util'

const host: { process?: Partial<NodeJS.Process> } = globalThis

export const hasNodeModules = (): boolean => host.process?.getBuiltinModule !== undefined

function builtin<Module>(name: string): Module {
  const found = host.process?.getBuiltinModule?.(name)
  if (!found) throw new Error(`This feature needs ${name}, which this runtime does not have`)
  return found as Module
}

export const node = {
  get fs(): typeof fs {
    return builtin('node:fs/promises')
  },
  get fsSync(): typeof fsSync {
    return builtin('node:fs')
  },
  get os(): typeof os {
    return builtin('node:os')
  },
  get path(): typeof path {
    return builtin('node:path')
  },
  get url(): typeof url {
    return builtin('node:url')
  },
  get util(): typeof util {
    return builtin('node:util')
  },
}

/** A runtime that has no environment has no variable set. */
export function environmentVariable(name: string): string | undefined {
  return host.process?.env?.[name]
}

/** Calls back when all promise callbacks have run: before any timer on Node, and at the next one elsewhere. */
export function afterMicrotasks(callback: () => void): void {
  queueMicrotask(() => (host.process?.nextTick ?? setTimeout)(callback))
}

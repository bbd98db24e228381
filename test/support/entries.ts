import { readFileSync } from 'node:fs'

const { exports } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))

/** The entry points that need processes, sockets or a disk in order to load. */
const NODE_ONLY = /^it-harness\/(tools|mcp|serve|postgres|durable|testing|acp|realtime|undici)$/

/** Each entry point, with its source file. */
export const entries = Object.entries<string>(exports)
  .filter(([, built]) => built.endsWith('.js'))
  .map(([key, built]) => {
    const name = key.replace('.', 'it-harness')
    return { name, source: built.replace(/^.\/dist\/(.*)\.js$/, '$1.ts'), isForWeb: !NODE_ONLY.test(name) }
  })

#!/usr/bin/env node
import { describeError } from 'it-harness'
import { createRequire } from 'node:module'
import { note, write } from './terminal.ts'
import { EXIT, HELP, UsageError } from './usage.ts'

/** Resolves to the exit code. */
type Command = (args: string[]) => Promise<number>

/** Each loads when it is asked for, so that none pays for another's dependencies. */
const COMMANDS = new Map<string, () => Promise<Command>>([
  ['run', async () => (await import('./run.ts')).run],
  ['chat', async () => (await import('./chat.ts')).chat],
  ['acp', async () => (await import('./acp.ts')).acp],
  ['demo', async () => (await import('./demo.ts')).demo],
  ['sessions', async () => (await import('./sessions.ts')).sessions],
  ['inspect', async () => (await import('./inspect.ts')).inspect],
  ['serve', async () => (await import('./hosts.ts')).serve],
  ['worker', async () => (await import('./hosts.ts')).worker],
])

async function main([name = '--help', ...args]: string[]): Promise<number> {
  const flags = [name, ...args].slice(0, args.includes('--') ? args.indexOf('--') + 1 : undefined)
  if (name === 'help' || flags.includes('--help') || flags.includes('-h')) {
    await write(HELP)
    return EXIT.ok
  }
  if (name === '--version') {
    const { version } = createRequire(import.meta.url)('it-harness/package.json') as { version: string }
    await write(`${version}\n`)
    return EXIT.ok
  }
  const load = COMMANDS.get(name)
  if (!load) throw new UsageError(`There is no command ${name}. Use one of ${[...COMMANDS.keys()].join(', ')}`)
  return (await load())(args)
}

try {
  process.exitCode = await main(process.argv.slice(2))
} catch (thrown) {
  note(`it-harness: ${describeError(thrown)}`)
  process.exitCode = thrown instanceof UsageError ? EXIT.usage : EXIT.failed
}
// A tool that ignored its signal, or a module of the user's, must not keep the command alive.
process.stderr.write('', () => process.exit())

/** Runs test files in this process, and fails when a declared test did not pass or something is left running. */
import { run } from 'uvu/run'
import { counts } from './counts.ts'

const LINGER_MS = 10_000

let problem: string | undefined = 'The tests stopped before their end'

process.on('exit', () => {
  if (counts.declared === 0) problem = 'No test was declared'
  else if (counts.passed < counts.declared) problem = 'A test failed or never ran. Does each file call test.run()?'
  else if (counts.brokenHooks > 0) problem = 'A hook failed'
  if (problem) console.error(problem)
  console.log(`counts: ${counts.passed} of ${counts.declared}`)
  if (problem) process.exitCode = 1
})

await run(process.argv.slice(2).map((file) => ({ name: file, file })))
problem = undefined

setTimeout(() => {
  problem = `The tests left something running: ${process.getActiveResourcesInfo().join(', ')}`
  process.exit()
}, LINGER_MS).unref()

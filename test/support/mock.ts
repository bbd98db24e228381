import { mockProvider as lenientProvider, type ScriptLine } from 'it-harness/testing'

/** The mock for the project's own tests: it refuses what the services refuse. Call `.strict(options)` for more. */
export function mockProvider(...script: ScriptLine[]) {
  return lenientProvider(...script).strict()
}

/** What the measured processes share. Each takes its job as JSON in its one argument, and prints its figures as JSON. */
import { setTimeout as sleep } from 'node:timers/promises'

export const job = JSON.parse(process.argv[2])

/** Lets the compiler's threads finish, and collects the garbage of what came before. */
export async function settle() {
  await sleep(100)
  globalThis.gc()
}

/** The milliseconds of user and system CPU that `work` takes, on all threads of the process. */
export async function cpuOf(work) {
  await settle()
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1000
}

export function report(figures) {
  process.stdout.write(JSON.stringify(figures), () => process.exit())
}

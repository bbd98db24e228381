export type Warn = (message: string) => void

const QUIET_MS = 10_000

export function printWarning(message: string): void {
  console.error(`it-harness worker: ${message}`)
}

/**
 * In an outage every poll fails in the same way, so messages that differ only in their numbers are said once in
 * a while. What fails because the worker is stopping is not said at all.
 */
export function createWarner(warn: Warn, stopping: AbortSignal): Warn {
  const said = new Set<string>()
  return (message) => {
    const gist = message.replace(/\d+/g, '')
    if (stopping.aborted || said.has(gist)) return
    said.add(gist)
    setTimeout(() => said.delete(gist), QUIET_MS).unref()
    warn(message)
  }
}

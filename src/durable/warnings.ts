const QUIET_MS = 10_000

/** In an outage every poll fails in the same way. A message that differs only in its numbers is said once in a while. */
export function withoutRepeats(warn: (message: string) => void): (message: string) => void {
  const said = new Set<string>()
  return (message) => {
    const gist = message.replace(/\d+/g, '')
    if (said.has(gist)) return
    said.add(gist)
    setTimeout(() => said.delete(gist), QUIET_MS).unref()
    warn(message)
  }
}

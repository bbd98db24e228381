/**
 * Reports a fault that has no caller to throw to: as a process warning on Node, and elsewhere on the console. Its
 * `type` is `'Warning'` by default.
 */
export function warn(message: string, type = 'Warning'): void {
  const host: { process?: { emitWarning?(message: string, type: string): void } } = globalThis
  if (host.process?.emitWarning) host.process.emitWarning(message, type)
  else console.warn(`${type}: ${message}`)
}

/** Reports a fault that has no caller to hear of it: as a process warning where there are such, and else on the console. */
export function warn(message: string, type = 'Warning'): void {
  const host: { process?: { emitWarning?(message: string, type: string): void } } = globalThis
  if (host.process?.emitWarning) host.process.emitWarning(message, type)
  else console.warn(`${type}: ${message}`)
}

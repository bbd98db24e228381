export interface WarningOptions {
  /** Hears of each thing that was left out, and why. By default it is a process warning. */
  onWarning?(message: string): void
}

/** A warning quotes files and servers, and is likely to reach a terminal, so it carries no control characters. */
export function createWarn({
  onWarning = (message) => process.emitWarning(message),
}: WarningOptions): (message: string) => void {
  return (message) => onWarning(message.replace(/\p{Cc}+/gu, ' ').trim())
}

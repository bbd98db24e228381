export interface WarningOptions {
  /** Hears of each thing that was left out, and why. By default it is a process warning. */
  onWarning?(message: string): void
}

const MAX_LENGTH = 8000

/** A warning quotes files and servers, and is likely to reach a terminal, so it is short and has no control characters. */
export function createWarn({
  onWarning = (message) => process.emitWarning(message),
}: WarningOptions): (message: string) => void {
  return (message) =>
    onWarning(
      message
        .slice(0, MAX_LENGTH)
        .replace(/\p{Cc}+/gu, ' ')
        .trim(),
    )
}

import { describeError, type Stage } from 'it-harness'
import type { Extension } from 'it-harness/extensions'

/** An agent's extensions, and the stage that they make. A run keeps the stage that it began with. */
export interface ExtensionSet {
  list(): Extension[]
  add(extension: Extension): void
  remove(name: string): Promise<boolean>
  lease(): Lease
}

/** The present stage. Its extensions stay open until `release`. */
export interface Lease {
  stage: Stage
  release(): void
}

export function createExtensionSet(
  initial: readonly Extension[],
  compose: (extensions: Extension[]) => Stage,
): ExtensionSet {
  const leases = new Set<{ extensions: Extension[] }>()
  const retired = new Set<Extension>()
  let extensions: Extension[] = []
  let stage: Stage

  /** A set that cannot be composed throws, and changes nothing. */
  function use(next: readonly Extension[]): void {
    for (const each of next) {
      if (typeof each?.name !== 'string') {
        throw new TypeError(
          `An extension needs a name${each instanceof Promise ? '. This is a promise: await it first' : ''}`,
        )
      }
      if (next.filter((other) => other?.name === each.name).length > 1)
        throw new TypeError(`Two extensions are named ${each.name}`)
    }
    const sorted = next.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0))
    stage = compose(sorted)
    extensions = sorted
  }

  const isInUse = (extension: Extension): boolean => [...leases].some((lease) => lease.extensions.includes(extension))

  async function closeRetired(extension: Extension): Promise<void> {
    if (!isInUse(extension) && retired.delete(extension)) await extension.close?.()
  }

  use(initial)
  return {
    list: () => [...extensions],
    add(extension) {
      use([...extensions, extension])
      retired.delete(extension)
    },
    async remove(name) {
      const extension = extensions.find((each) => each.name === name)
      if (!extension) return false
      use(extensions.filter((each) => each !== extension))
      retired.add(extension)
      await closeRetired(extension)
      return true
    },
    lease() {
      const lease = { extensions }
      leases.add(lease)
      function release(): void {
        leases.delete(lease)
        for (const extension of retired) {
          // Whoever removed it has stopped waiting, so there is no caller to throw to.
          closeRetired(extension).catch((thrown: unknown) => {
            process.emitWarning(`Extension ${extension.name} failed to close: ${describeError(thrown)}`)
          })
        }
      }
      return { stage, release }
    },
  }
}

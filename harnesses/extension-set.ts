import { describeError, warn, type Stage } from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import type { Host } from './compose-agent.ts'

/** An agent's extensions, and the stage that they make. A run keeps the stage that it began with. */
export interface ExtensionSet {
  list(): Extension[]
  add(extension: Extension): void
  remove(name: string): Promise<boolean>
  /** With a `model` or a `host`, the stage is composed for that. */
  lease(variant?: Variant): Lease
  /** Removes all, and waits for those that were removed earlier and are still closing. */
  close(): Promise<void>
}

export interface Variant {
  model?: Stage
  host?: Host
}

/** The present stage. Its extensions stay open until `release`. */
export interface Lease {
  stage: Stage
  release(): void
}

export function createExtensionSet(
  initial: readonly Extension[],
  compose: (extensions: Extension[], variant?: Variant) => Stage,
): ExtensionSet {
  const leases = new Set<{ extensions: Extension[] }>()
  const retired = new Set<Extension>()
  const closing = new Set<Promise<void>>()
  let extensions: Extension[] = []
  let stage: Stage
  /** A stage is kept for as long as its model is, since its layers may hold state, such as a cache. */
  let byModel = new WeakMap<Stage, Stage>()
  let composedFrom: unknown[] = []

  /** A set that cannot be composed throws, and changes nothing. */
  function use(next: readonly Extension[]): void {
    for (const each of next) {
      assertExtension(each)
      if (next.filter((other) => other?.name === each.name).length > 1)
        throw new TypeError(`Two extensions are named ${each.name}`)
    }
    const sorted = next.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0))
    stage = compose(sorted)
    extensions = sorted
    byModel = new WeakMap()
    composedFrom = changingParts(sorted)
  }

  function stageFor({ model, host }: Variant): Stage {
    const now = changingParts(extensions)
    if (now.length !== composedFrom.length || now.some((part, at) => part !== composedFrom[at])) use(extensions)
    if (host) return compose(extensions, { model, host })
    if (model && !byModel.has(model)) byModel.set(model, compose(extensions, { model }))
    return model ? byModel.get(model)! : stage
  }

  const isInUse = (extension: Extension): boolean => [...leases].some((lease) => lease.extensions.includes(extension))

  async function closeRetired(extension: Extension): Promise<void> {
    if (!isInUse(extension) && retired.delete(extension)) await extension.close?.()
  }

  async function remove(name: string): Promise<boolean> {
    const extension = extensions.find((each) => each.name === name)
    if (!extension) return false
    use(extensions.filter((each) => each !== extension))
    retired.add(extension)
    await closeRetired(extension)
    return true
  }

  /** Whoever removed it has stopped waiting, so there is no caller to throw to. */
  function closeLater(extension: Extension): void {
    const closed = closeRetired(extension)
      .catch((thrown) => warn(`Extension ${extension.name} failed to close: ${describeError(thrown)}`))
      .finally(() => closing.delete(closed))
    closing.add(closed)
  }

  use(initial)
  return {
    list: () => [...extensions],
    add(extension) {
      use([...extensions, extension])
      retired.delete(extension)
    },
    remove,
    lease(variant = {}) {
      const stage = stageFor(variant)
      const lease = { extensions }
      leases.add(lease)
      function release(): void {
        leases.delete(lease)
        retired.forEach(closeLater)
      }
      return { stage, release }
    },
    async close() {
      await Promise.all([...closing, ...extensions.map(({ name }) => remove(name))])
    },
  }
}

/** An extension may give these through getters, as a server whose tools change does. */
function changingParts(extensions: Extension[]): unknown[] {
  return extensions.flatMap(({ tools, system }) => [tools ?? [], JSON.stringify(system)].flat())
}

function assertExtension(extension: Extension): void {
  if (extension instanceof Promise) throw new TypeError('An extension is a promise: await it first')
  if (typeof extension === 'function') throw new TypeError('An extension is a function: call it, or use loadExtensions')
  if (typeof extension?.name !== 'string') throw new TypeError('An extension needs a name')
  const { name, priority = 0 } = extension
  if (typeof priority !== 'number' || Number.isNaN(priority)) {
    throw new TypeError(`Extension ${name}: priority must be a number, not ${String(priority)}`)
  }
  const stray = Object.keys(extension).find((key) =>
    /^((before|after)(Turn|Context|LLM|Tool|Response)|onError)$/.test(key),
  )
  if (stray) throw new TypeError(`Extension ${name}: ${stray} belongs in \`hooks\``)
}

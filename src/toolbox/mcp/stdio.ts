/** A server as a child process. The official transport ends the connection at a long line, and only its own child. */
import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { once } from 'node:events'
import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/client'
import spawn from 'cross-spawn'
import { noop, waitAtMost } from '../../streams/signals.ts'
import { endTree, treeOf } from '../scripts/process-tree.ts'
import { boundedLines } from './bounded-text.ts'
import type { StdioEndpoint } from './endpoint.ts'
import { unquoteLongIntegers } from './long-integers.ts'
import type { Sdk } from './sdk.ts'
import { NotDelivered, type Wire } from './wire.ts'

/** How long a server has to leave by itself, and then how long after SIGTERM. */
export const LEAVE_MS = 500
const STDERR_TAIL = 4096

export interface StdioTransport extends Transport {
  /** The client knows a stdio transport by `pid` and `stderr`. */
  pid?: number
  /** The end of what the server wrote there. */
  stderr: string
}

export function stdioTransport(sdk: Sdk, { command, args, env, cwd }: StdioEndpoint, wire: Wire): StdioTransport {
  let child: ChildProcessWithoutNullStreams | undefined
  let drained: Promise<unknown> = Promise.resolve()
  let closing: Promise<void> | undefined

  async function start(): Promise<void> {
    if (closing) throw new Error('The connection is closed.')
    const options = { cwd, env: { ...sdk.getDefaultEnvironment(), ...env }, windowsHide: true }
    const started = (child = spawn(command, args, options) as ChildProcessWithoutNullStreams)
    transport.pid = started.pid
    await once(started.on('error', noop), 'spawn')
    started.stdin.on('error', noop) // The write that failed reports it.
    started.stderr.setEncoding('utf8').on('data', (more: string) => {
      transport.stderr = (transport.stderr + more).slice(-STDERR_TAIL)
    })
    const reading = read(started).catch(noop)
    drained = Promise.all([reading, new Promise((resolve) => started.once('close', resolve))])
    // Either can come alone: a server may close its output, or leave a child that holds it open.
    void reading.then(close)
    started.once('exit', () => void close())
  }

  async function read({ stdout }: ChildProcessWithoutNullStreams): Promise<void> {
    for await (const line of boundedLines(stdout, wire.maxBytes)) {
      try {
        transport.onmessage?.(sdk.deserializeMessage(wire.receive(line)))
      } catch {
        // Many servers also log to their output.
      }
    }
  }

  function send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      const refuse = (): void => reject(new NotDelivered('It has stopped.'))
      if (!child || closing) return refuse()
      child.stdin.write(`${unquoteLongIntegers(JSON.stringify(message))}\n`, (error) => (error ? refuse() : resolve()))
    })
  }

  /** The process that was started is often `npx` or a shell above the server, so its whole tree is ended. */
  async function end(): Promise<void> {
    if (child?.pid !== undefined) {
      const isRunning = child.exitCode === null && child.signalCode === null
      const members = isRunning ? treeOf([child.pid]) : []
      child.stdin.end()
      await waitAtMost(drained, LEAVE_MS).catch(noop)
      if (isRunning) await endTree(child.pid, LEAVE_MS, members)
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
    }
    transport.onclose?.()
  }

  const close = (): Promise<void> => (closing ??= Promise.resolve().then(end))
  const transport: StdioTransport = { pid: undefined, stderr: '', start, send, close }
  return wire.attach(transport)
}

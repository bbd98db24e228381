import { describeError } from 'it-harness'
import { parseArgs, type ParseArgsConfig } from 'node:util'

export const EXIT = { ok: 0, failed: 1, usage: 2, unfinished: 3, cancelled: 130 } as const

export const HELP = `Usage: it-harness COMMAND

  demo                      Watch an agent work, with no key and no network
  run [PROMPT] [OPTIONS]    Answer one prompt. Piped input is added to it
  chat [OPTIONS]            Talk. Typing steers, Ctrl-C cancels, and /help lists the commands
  acp [OPTIONS]             Be an editor's agent, over ACP on stdin and stdout
  sessions list | show ID | delete ID  [--json] [--sessions-dir DIR]
  inspect FILE              Print a trace's timeline, or write it as a page  [--html [OUT]]
  serve CONFIG              Serve agents as OpenAI models  [--host HOST] [--port PORT]
  worker CONFIG             Work on durable runs in DATABASE_URL

Options of run, chat and acp:
  --model PROVIDER/MODEL    Such as anthropic/claude-sonnet-5-6, or set IT_HARNESS_MODEL
  --base-url URL            Another address for the provider
  --system TEXT             The system prompt
  --max-iterations N        The most model calls in a run: 25, or 500 with a shell
  --max-tokens N            The most tokens in one reply
  --context-window N        The model's window in tokens, where it is not known
  --no-compaction           Do not summarise a conversation that outgrows the window
  --no-agents-md            Do not give the model the project's AGENTS.md
  --session ID              Keep the conversation, and go on from it
  --sessions-dir DIR        Where, if not in ~/.local/state/it-harness/sessions
  --files DIR [--write]     Give the model the files in DIR, read-only unless --write
  --shell                   Give it a shell there. This is no sandbox, so each command is asked about
  --sandbox                 Give it a shell that writes only there and has no network, and do not ask
  --allow-host HOST         Let the sandbox reach this host
  --mcp FILE                Give it the tools of the servers in an mcpServers file
  --no-tool-search          List them all in each request, even if there are over 40
  --skills DIR              Give it the skills in DIR
  --extension PATH          Load an extension's folder or module
  --ask TOOL                Ask before each call of this tool, of "edits" or of "all"
  --allow COMMAND           Run this command unasked, such as "npm test" or "git log *"
  --permissions FILE        Rules that allow, ask and deny, as JSON

Options of chat:
  --price IN,OUT            The model's dollars per million tokens. Those for cache reads and writes may follow

Options of run:
  --json                    Print frames as JSON Lines
  --whole                   Print each reply when it is final, so that a retry repeats no text
  --approve, --deny         Decide the calls that --session left waiting
  --trace FILE [--capture]  Write a trace. --capture also keeps requests, and words that a stage removes
  --replay FILE             Answer model and tool calls from a captured trace
  --live-from N             Replay up to model call N, and go on live from there

Options of inspect:
  --watch [--port PORT]     Serve the page on loopback, and follow the trace as it grows
  --prices FILE             Prices by model, as JSON, for the cost of each run
  --recording OUT [--run N] Write a captured trace, or one of its runs, as a recording for a test
`

export class UsageError extends Error {}

type Flags = NonNullable<ParseArgsConfig['options']>

export type Parsed<Options extends Flags> = ReturnType<typeof parseArgs<{ options: Options; allowPositionals: true }>>

export function parse<const Options extends Flags>(
  args: string[],
  options: Options,
  mostWords: number,
): Parsed<Options> {
  let parsed: Parsed<Options>
  try {
    parsed = parseArgs({ args, options, allowPositionals: true })
  } catch (thrown) {
    throw new UsageError(`${describeError(thrown).split(/\.\s/)[0]}. See it-harness --help`)
  }
  const extra = parsed.positionals[mostWords]
  if (extra !== undefined) throw new UsageError(`Unexpected argument ${extra}. See it-harness --help`)
  return parsed
}

export function wholeNumber(value: string | undefined, flag: string): number | undefined {
  if (value === undefined) return undefined
  if (!/^\d+$/.test(value)) throw new UsageError(`${flag} takes a whole number, not ${value}`)
  return Number(value)
}

export function positiveNumber(value: string | undefined, flag: string): number | undefined {
  const number = wholeNumber(value, flag)
  if (number === 0) throw new UsageError(`${flag} takes a number above 0`)
  return number
}

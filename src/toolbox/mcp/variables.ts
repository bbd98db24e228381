/** The placeholders that editors allow in an MCP configuration. */
import { homedir } from 'node:os'
import { basename, sep } from 'node:path'

export interface Variables {
  workspaceFolder: string
  /** The values of `${input:id}`, by id. */
  inputs: Record<string, string | undefined>
}

const PLACEHOLDER = new RegExp(
  [
    /\$\{((?:[^{}]|\{[^{}]*\})*)\}/, // ${NAME}, ${env:NAME}, ${NAME:-${OTHER}}
    /\{((?:env|file):[^{}\s]+)\}/,
    /(?<=^|[ =:/])\$([A-Z_][A-Z\d_]*)\b/,
    /(?<=^|[ =])%([A-Z_][A-Z\d_]{2,})%/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
)
/** One word, or a scheme and a word as in `Bearer $TOKEN`. Anything longer may be a script with variables of its own. */
const ONE_VALUE = /^(?:(?:[\w-]+: ?)?(?:Bearer|Basic|Token) )?\S*$/i
/** What tells a placeholder from code, as in a script that is an argument. */
const NAME =
  /^(?:\w[\w-]*(?::-.*)?|\/|(?:env|input|config|command|file|workspaceFolder):[\w~./].*|user_config\.\w+|\{.*\})$/is

/**
 * Fills in the placeholders of `text`, and throws with the name of one that has no value.
 * `onSecret` hears each value that came from the environment or an input. An argument may be a script, whose own
 * variables are left alone.
 */
export function fillIn(
  text: string,
  variables: Variables,
  onSecret: (value: string) => void,
  isArgument = false,
): string {
  const mayBeScript = isArgument && !ONE_VALUE.test(text)
  return text.replace(PLACEHOLDER, (written, braced?: string, plain?: string, bare?: string, windows?: string) => {
    const inside = braced ?? plain ?? bare ?? windows!
    if ((mayBeScript && (bare || windows)) || (isArgument && !NAME.test(inside))) return written
    const [, name = '', otherwise] = /^(.*?)(?::-(.*))?$/s.exec(inside)!
    const known = predefined(name, variables)
    if (known !== undefined) return known

    const { value, missing } = lookUp(name, variables)
    if (value) onSecret(value)
    const chosen = value || (otherwise === undefined ? value : fillIn(otherwise, variables, onSecret))
    if (chosen === undefined) throw new Error(`uses ${missing}`)
    return chosen
  })
}

function predefined(name: string, { workspaceFolder }: Variables): string | undefined {
  if (name === 'workspaceFolder' || name === 'workspaceRoot') return workspaceFolder
  if (name === 'workspaceFolderBasename') return basename(workspaceFolder)
  if (name === 'userHome') return homedir()
  if (name === 'cwd') return process.cwd()
  if (name === 'pathSeparator' || name === '/') return sep
  return undefined
}

function lookUp(name: string, { inputs }: Variables): { value?: string; missing: string } {
  const own = (values: Variables['inputs'], key: string): string | undefined =>
    Object.hasOwn(values, key) ? values[key] : undefined
  const [, input] = /^input:(.+)$/.exec(name) ?? []
  if (input) return { value: own(inputs, input), missing: `\${${name}}, and the option inputs has no value for it` }
  const [, variable] = /^(?:env:)?(\w+)$/.exec(name) ?? []
  if (!variable) return { missing: `\${${name}}, which cannot be filled in here` }
  return { value: own(process.env, variable), missing: `the environment variable ${variable}, which is not set` }
}

export { openShell, type Shell, type ShellOptions } from './open-shell.ts'
export { isShellOutput, type ShellOutput } from './progress.ts'
export type { SandboxOptions } from './sandbox.ts'

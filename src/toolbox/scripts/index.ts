export { childEnvironment, startChild, type Child, type ChildOptions, type Ending, type Environment } from './child.ts'
export { runScript, type Script } from './run-script.ts'
export { scriptLayer, scriptStage } from './script-stages.ts'
export { scriptTool, type ScriptToolOptions } from './script-tool.ts'

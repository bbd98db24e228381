export { scripted, type Reply, type ScriptedModel, type ScriptLine } from '../testing/scripted.ts'
export * from '../testing/check-store.ts'
export * from '../testing/trace/index.ts'

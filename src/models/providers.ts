export type { Provider } from '../adapters/provider.ts'
export { registerProvider, resolveModel, type ResolveOptions } from './resolve.ts'

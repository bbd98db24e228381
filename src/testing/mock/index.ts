export type { MockServer } from './listen.ts'
export { mockProvider, type MockProvider, type MockRequest } from './provider.ts'
export type { StrictOptions } from './strict.ts'

export * from '../models/providers.ts'
export * from '../models/roles.ts'

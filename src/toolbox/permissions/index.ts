export { permissions, type PermissionOptions } from './permissions.ts'
export type { Permission, PermissionRule } from './rules.ts'

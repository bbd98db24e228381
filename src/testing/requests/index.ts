export { checkRequest, type CheckRequestOptions, type RequestProtocol } from './check-request.ts'
export type { Wire } from './rule.ts'

export { checkRequest, type CheckRequestOptions, type RequestProtocol } from './check-request.ts'

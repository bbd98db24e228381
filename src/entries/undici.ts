export { undiciFetch, type UndiciFetchOptions } from '../transport/undici-fetch.ts'

/** The default agent on the lighter transport. */
import { undiciFetch } from 'it-harness/undici'
import { create as createPlain } from './it-harness.js'

export const create = (options) => createPlain({ ...options, fetch: undiciFetch() })

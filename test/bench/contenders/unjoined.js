/** The default agent with one frame for each delta. */
import { create as createJoined } from './it-harness.js'

export const create = (options) => createJoined({ ...options, joinPieces: false })

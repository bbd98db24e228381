/** What a WebSocket carries: each message is one frame as JSON, or one of these. */

export type LinkMessage =
  /** The sender has taken this many more frames. */
  | { link: 'read'; count: number }
  /** The client has no more input. `failure` says why, if its input failed. */
  | { link: 'end'; failure?: string }

/** How many frames the server sends ahead of a client that asks for `?window`. */
export const WINDOW_FRAMES = 32

export const CLOSE = {
  /** The server has sent its last terminal. */
  finished: 1000,
  shuttingDown: 1001,
  tooLarge: 1009,
}

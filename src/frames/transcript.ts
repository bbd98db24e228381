/** Citations further into one reply than this keep their source, and lose their words. */
const MAX_LENGTH = 1024 * 1024
const BATCH = 256

/** The text of one reply so far, for citations to refer to. */
export interface Transcript {
  /** Of all that was added, kept or not. */
  length: number
  add(piece: string): void
  text(): string
}

export function createTranscript(): Transcript {
  let joined = ''
  // Joined in batches, since a string that grows by small pieces takes many times its size.
  let pieces: string[] = []

  function text(): string {
    joined += pieces.join('')
    pieces = []
    return joined
  }

  const transcript: Transcript = {
    length: 0,
    add(piece) {
      if (transcript.length < MAX_LENGTH && pieces.push(piece) === BATCH) text()
      transcript.length += piece?.length ?? 0
    },
    text,
  }
  return transcript
}

/** The user's spoken turns, from the first sound to the transcript. */
import { event, message, privateEvent, providerFailure, type Frame } from 'it-harness'
import { userEntry, type Entry } from './entries.ts'
import type { Config } from './options.ts'
import { isOurs, newId, type ServerEvent } from './wire.ts'

/** Stands for speech whose words are not known. */
export const UNTRANSCRIBED = '[Speech that was not transcribed]'

export interface Utterance {
  /** The server's item. It is empty once the socket is gone. */
  ids: string[]
  /** Its key and item follow the transcript. */
  entry: Entry
  state: 'speaking' | 'committed' | 'claimed' | 'reported'
  words?: string
  /** Why it has no words. */
  problem?: string
  /** Another turn has added to the server's conversation after it. */
  isOvertaken?: boolean
}

export interface Speech {
  /** Audio has been sent that the server has not made into a turn. */
  hasAudio: boolean
  /** The server has closed a turn by itself, and nothing has answered it. */
  isDue: boolean
  /** The server has closed a turn by itself, so its detection works. */
  isDetected: boolean
  /** Commits that the server has not answered. */
  commits: number
  isSpeaking(): boolean
  /** Gives an EVENT for the transcript of an attachment, whose message is in the conversation already. */
  add(event: ServerEvent): Frame | undefined
  unclaimed(): Utterance[]
  /** Takes the turns that are closed, for a response to answer. */
  claim(): Utterance[]
  /** A MESSAGE for each claimed turn whose words have come, or an EVENT where they never will. Each is given once. */
  report(): Frame[]
  /** The socket is gone, and with it all speech that has no words yet. It says whether there was any. */
  drop(): boolean
}

export function isSettled({ words, problem }: Utterance): boolean {
  return words !== undefined || problem !== undefined
}

/** `onSilence` hears of an item in which the server's detection found no speech. It is no turn. */
export function createSpeech(config: Config, onSilence: (id: string) => void): Speech {
  const byId = new Map<string, Utterance>()
  let open: Utterance[] = []

  function utteranceFor(id: string): Utterance {
    if (!byId.has(id)) {
      const words = config.transcription === false ? UNTRANSCRIBED : undefined
      open.push({ ids: [id], entry: userEntry(UNTRANSCRIBED), state: 'speaking', words })
      byId.set(id, open.at(-1)!)
    }
    return byId.get(id)!
  }

  function close(utterance: Utterance, isDetected: boolean): void {
    if (utterance.state !== 'speaking') return
    utterance.state = 'committed'
    if (!isDetected) return
    speech.isDue = true
    speech.hasAudio = false
    speech.isDetected = true
  }

  function transcribe(utterance: Utterance, words: string): void {
    if (utterance.state === 'reported') return
    utterance.words = words
    Object.assign(utterance.entry, words === '' ? { key: newId('item'), item: undefined } : userEntry(words))
    close(utterance, false)
  }

  function onCommitted(id: string): void {
    const isSilence = speech.isDetected && speech.commits > 0 && !byId.has(id) && !speech.isSpeaking()
    const utterance = utteranceFor(id)
    // A turn that the server closed by itself has been announced already.
    if (utterance.state !== 'speaking') return
    speech.commits = Math.max(0, speech.commits - 1)
    utterance.state = isSilence ? 'reported' : 'committed'
    if (isSilence) onSilence(id)
    // A commit in the middle of speech may give the turn another id than its start had.
    open = open.filter(({ state }) => state === 'committed' || state === 'claimed')
  }

  function add({ type, item_id: id = '', transcript = '', status, error }: ServerEvent): Frame | undefined {
    if (type === 'input_audio_buffer.speech_started') utteranceFor(id)
    else if (type === 'input_audio_buffer.speech_stopped') close(utteranceFor(id), true)
    else if (type === 'input_audio_buffer.committed') onCommitted(id)
    else if (type.endsWith('input_audio_transcription.failed') && byId.has(id)) {
      byId.get(id)!.problem = providerFailure(error, { source: config.provider, secrets: config.secrets }).message
    } else if (type.endsWith('input_audio_transcription.completed') && status !== 'in_progress') {
      // xAI sends this event for each draft too, and marks those as in progress.
      if (!byId.has(id) && isOurs(id, 'item')) return event('transcript', { text: transcript.trim() })
      transcribe(utteranceFor(id), transcript.trim())
    }
    return undefined
  }

  const speech: Speech = {
    hasAudio: false,
    isDue: false,
    isDetected: false,
    commits: 0,
    isSpeaking: () => open.some(({ state }) => state === 'speaking'),
    add,
    unclaimed: () => open.filter(({ state }) => state === 'committed'),
    claim() {
      const claimed = speech.unclaimed()
      for (const each of claimed) each.state = 'claimed'
      speech.isDue = false
      return claimed
    },
    report() {
      const ready = open.filter((each) => each.state === 'claimed' && isSettled(each))
      for (const each of ready) each.state = 'reported'
      open = open.filter(({ state }) => state !== 'reported')
      return ready.flatMap(({ words, problem }): Frame[] => {
        if (words === undefined) return [privateEvent('transcript.failed', { message: problem })]
        return words === '' ? [] : [message({ role: 'user', content: words })]
      })
    },
    drop() {
      const isLost = speech.hasAudio || speech.commits > 0 || !open.every(isSettled)
      open = open.filter((each) => each.state === 'claimed' || (each.state === 'committed' && isSettled(each)))
      for (const each of open) Object.assign(each, { ids: [], problem: each.problem ?? 'The connection closed' })
      byId.clear()
      Object.assign(speech, { hasAudio: false, commits: 0, isDue: speech.isDue && open.some(({ words }) => words) })
      return isLost
    },
  }
  return speech
}

export type { AudioFormat, RealtimeOptions, RealtimeProvider } from '../realtime/options.ts'
export { paceAudio, type PaceOptions } from '../realtime/pace.ts'
export { openaiRealtime, type RealtimeDuplex } from '../realtime/realtime.ts'
export { sentences, type SentenceOptions } from '../realtime/sentences.ts'

export { recording, type Recording, type RecordingOptions } from './recording.ts'
export {
  replayTrace,
  saveRecording,
  type Replay,
  type ReplayOptions,
  type SaveRecordingOptions,
} from './replay-trace.ts'

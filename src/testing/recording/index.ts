export { recording, type Recording, type RecordingOptions } from './recording.ts'

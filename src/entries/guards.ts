export { personalData, type Detector } from '../guards/detectors.ts'
export { mask } from '../guards/mask.ts'

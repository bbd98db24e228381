/** The step of the build that follows `tsc`. */
import { writeFileSync } from 'node:fs'
import { BUILT_BUNDLE, makeBundle } from './bundle.ts'

writeFileSync(BUILT_BUNDLE, JSON.stringify(makeBundle()))

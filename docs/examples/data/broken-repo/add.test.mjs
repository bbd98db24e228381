import { equal } from 'node:assert/strict'
import { add } from './add.mjs'

equal(add(2, 3), 5)

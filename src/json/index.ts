export { coerceJson, type CoerceOptions } from './coerce.ts'
export { mendArguments } from './mend-arguments.ts'
export { salvageJson } from './salvage.ts'
export { parseJson } from './parse.ts'

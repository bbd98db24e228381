/** Writes GGUF version 3, with 32-bit floats for tensors. */

/** A number is written as an integer unless it is wrapped as `{ float }`. */
export type Metadata = Record<
  string,
  string | number | boolean | { float: number } | string[] | Float32Array | Int32Array
>

/** `shape` starts with the length of a row. */
export interface Tensor {
  shape: number[]
  values: Float32Array
}

const ALIGNMENT = 32
const TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 }
const TENSOR_OF_FLOATS = 0

const bytesOf = (view: ArrayBufferView) => Buffer.from(view.buffer, view.byteOffset, view.byteLength)
const uint32 = (value: number) => bytesOf(Uint32Array.of(value))
const uint64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)))
const string = (text: string) => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)])
const aligned = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT)

function encode(value: Metadata[string]): Buffer[] {
  if (typeof value === 'string') return [uint32(TYPE.string), string(value)]
  if (typeof value === 'number') return [uint32(TYPE.uint32), uint32(value)]
  if (typeof value === 'boolean') return [uint32(TYPE.bool), Buffer.of(Number(value))]
  if ('float' in value) return [uint32(TYPE.float32), bytesOf(Float32Array.of(value.float))]
  const arrayOf = (type: number) => [uint32(TYPE.array), uint32(type), uint64(value.length)]
  if (Array.isArray(value)) return [...arrayOf(TYPE.string), ...value.map(string)]
  return [...arrayOf(value instanceof Int32Array ? TYPE.int32 : TYPE.float32), bytesOf(value)]
}

export function toGguf(metadata: Metadata, tensors: Record<string, Tensor>): Buffer {
  const header = [
    Buffer.from('GGUF'),
    uint32(3),
    ...[tensors, metadata].map((each) => uint64(Object.keys(each).length)),
  ]
  const parts: Buffer[] = [...header]
  for (const [key, value] of Object.entries(metadata)) parts.push(string(key), ...encode(value))
  let data = Buffer.alloc(0)
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    parts.push(string(name), uint32(shape.length), ...shape.map(uint64), uint32(TENSOR_OF_FLOATS), uint64(data.length))
    data = Buffer.concat([data, aligned(bytesOf(values))])
  }
  return Buffer.concat([aligned(Buffer.concat(parts)), data])
}

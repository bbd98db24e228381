export function memoise<Value>(make: (key: string) => Value): (key: string) => Value {
  const made = new Map<string, Value>()
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key)!
}

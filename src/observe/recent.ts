/** How many sessions an observer remembers. */
const MAX_SESSIONS = 10_000

/** Sets a value, and forgets the one that was set longest ago when there are too many. */
export function remember<Key, Value>(map: Map<Key, Value>, key: Key, value: Value): void {
  map.delete(key)
  map.set(key, value)
  if (map.size > MAX_SESSIONS) map.delete(map.keys().next().value as Key)
}

/** What must not be quoted, for one server. */
export interface Secrets {
  /** A value of the configuration that may be a key. It may as well be a path, so results keep it. */
  addSetting(this: void, value: string): void
  /** A value that is known to be a credential. */
  addToken(this: void, value: string | undefined): void
  /** For all that a server sends. */
  hideTokens(this: void, text: string): string
  /** For warnings and errors. */
  hideAll(this: void, text: string): string
}

/** Hiding a shorter value would garble ordinary words. */
const MIN_LENGTH = 8

export function createSecrets(): Secrets {
  const settings = new Set<string>()
  const tokens = new Set<string>()
  return {
    addSetting: (value) => void settings.add(value),
    addToken(value = '') {
      // Also as it stands in a form, and in JSON that escapes slashes.
      const forms = [value, encodeURIComponent(value), value.replaceAll('/', '\\/')]
      if (value.length >= MIN_LENGTH) for (const form of forms) tokens.add(form)
    },
    hideTokens: (text) => hide(text, [...tokens]),
    hideAll: (text) => hide(text, [...tokens, ...settings]),
  }
}

function hide(text: string, secrets: string[]): string {
  return secrets
    .filter(({ length }) => length >= MIN_LENGTH)
    .sort((a, b) => b.length - a.length)
    .reduce((words, secret) => words.replaceAll(secret, '[hidden]'), text)
}

/** Common credentials, for `redact`. They go by their prefixes, so a key that has none needs a pattern of its own. */
export const keyPatterns: readonly RegExp[] = Object.freeze([
  // Anthropic, OpenAI and others. Not inside a word such as "task-", unless that letter is an escape such as \n.
  /(?:(?<![A-Za-z\d])|(?<=\\[nrt]))sk-[\w-]{20,}/,
  /[sr]k_(?:live|test)_[A-Za-z\d]{16,}/, // Stripe
  /(?:AKIA|ASIA)[A-Z\d]{16}/, // AWS access key ids
  /AIza[\w-]{35,}/, // Google
  /gh[pousr]_[A-Za-z\d]{36,}|github_pat_\w{22,}|glpat-[\w-]{20,}/, // GitHub and GitLab
  /(?:npm|hf|gsk)_[A-Za-z\d]{30,}/, // npm, Hugging Face and Groq
  /xox[abeprs]-[A-Za-z\d-]{10,}/, // Slack
  /(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]*)?/, // JSON web tokens
  /(?<=Bearer )[\w.~+/-]{20,}=*/,
  // A PEM private key, whether or not its last line ever comes.
  /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w\s+/=:,.\\]+|-(?!----))*(?:-----END [A-Z ]*-----)?/,
])

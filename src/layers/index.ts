export { withPrompt, type PromptOptions } from './prompt.ts'
export { retry, type RetryOptions } from './retry.ts'
export { deadline, idleTimeout } from './timeouts.ts'

/** Apart from `suite.ts`, since uvu must not load before its runner has set it up. */
export const counts = { declared: 0, passed: 0, brokenHooks: 0 }

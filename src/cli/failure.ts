/** 1 also when a command ran and its answer is no: a page failed to warm, or a rehearsal was failed. */
export const Exit = { failed: 1, usage: 2 } as const

/** The command line itself is wrong. */
export class UsageError extends Error {
  readonly code = 'HERDGATE_USAGE'
}

/** A busy origin builds slower than an idle one, so the lock allows several times the slowest build seen. */
const MARGIN = 3
const LEAST_MS = 2000

/** The shortest lockTimeout, in whole seconds, that should not start a second fetch beside a healthy first. */
export function leastLockTimeout(buildMs: number): number {
  return Math.max(LEAST_MS, Math.ceil((buildMs * MARGIN) / 1000) * 1000)
}

import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises'

/** Holds whoever calls `wait` until `open`. `reached` settles when the first one arrives. */
export function barrier() {
  let open
  let arrive
  const opened = new Promise((resolve) => {
    open = resolve
  })
  const reached = new Promise((resolve) => {
    arrive = resolve
  })
  return {
    reached,
    open,
    wait() {
      arrive()
      return opened
    },
  }
}

/** Resolves with the condition's first truthy value. The deadline only turns a hang into a message. */
export async function until(condition, deadline = 20_000) {
  const giveUpAt = performance.now() + deadline
  for (let tries = 0; performance.now() < giveUpAt; tries++) {
    const value = await condition()
    if (value) return value
    await (tries < 50 ? nextTurn() : pause(5))
  }
  throw new Error(`never became true: ${condition}`)
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))

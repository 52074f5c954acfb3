import { type Listed, Roster } from './roster.js'

/** Time and chance, injected so that tests can steer both. */
export interface Clock {
  /** Milliseconds on a clock that is never set forward or back (rule 21). */
  now(): number
  /** Uniform in [0, 1). */
  random(): number
  /** Calls back once after `delay` milliseconds. Returns a function that cancels. */
  after(delay: number, callback: () => void): () => void
}

/** A clock that also knows the date. Its `now` starts at the wall time, and parts from it when that is set. */
export interface WallClock extends Clock {
  /** Milliseconds since the epoch: for dates in headers and logs, and for ages across a restart. */
  wall(): number
}

const { performance } = globalThis
const START = Date.now() - performance.now()

/** Each request sets several long timers and soon cancels them. Node hears only of those that last this long. */
const UNSET_FOR_MS = 100

interface LongTimer extends Listed {
  readonly dueAt: number
  readonly callback: () => void
  timeout: NodeJS.Timeout | undefined
}

const unset = new Roster<LongTimer>()
let isSettingDue = false

function setLongTimers(): void {
  isSettingDue = false
  for (const timer of unset) {
    unset.delete(timer)
    timer.timeout = setTimeout(timer.callback, Math.max(0, Math.ceil(timer.dueAt - performance.now())))
  }
}

function afterLong(delay: number, callback: () => void): () => void {
  const timer: LongTimer = { dueAt: performance.now() + delay, callback, timeout: undefined, position: -1 }
  unset.add(timer)
  if (!isSettingDue) setTimeout(setLongTimers, UNSET_FOR_MS)
  isSettingDue = true
  return () => {
    if (!unset.delete(timer)) clearTimeout(timer.timeout)
  }
}

export const systemClock: WallClock = {
  now: () => Math.floor(START + performance.now()),
  wall: () => Date.now(),
  random: Math.random,
  after(delay, callback) {
    if (delay > UNSET_FOR_MS) return afterLong(delay, callback)
    const timer = setTimeout(callback, delay)
    return () => clearTimeout(timer)
  },
}

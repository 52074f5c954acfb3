import type { Clock } from './clock.js'

/** Most urgent first (rule 15). */
export const Priority = { pass: 0, miss: 1, refresh: 2, warm: 3 } as const
export type Priority = (typeof Priority)[keyof typeof Priority]

/** A priority that rises when somebody starts to wait for the work. */
export interface Urgency {
  priority: Priority
  onRaise?: () => void
}

export type Admission = 'granted' | 'queue-full' | 'queue-timeout'

export interface Slot {
  raise(priority: Priority): void
  /** Frees the slot, or leaves the queue. Only the first call counts. */
  release(): void
}

export interface Slots {
  /** May call `onTurn` before it returns. */
  take(priority: Priority, onTurn: (admission: Admission) => void): Slot
  /** After an outage: lets few through at first, and one more for each that finishes. */
  slowStart(): void
}

export interface GovernorLimits {
  maxConcurrent: number
  maxQueue: number
  maxWait: number
}

interface Waiter {
  line: Line
  onTurn(admission: Admission): void
  cancelTimer?: () => void
  holding: boolean
}

interface Line {
  waiters: Set<Waiter>
  /** Turns given to more urgent lines since this one had one. */
  overtaken: number
}

/** A line gets a turn after being overtaken this often, so that none starves. */
const MAX_OVERTAKEN = 8
const SLOW_START_SHARE = 1 / 8

/** Keeps the work in hand under a cap. The rest waits in a bounded queue, by priority. */
export class Governor implements Slots {
  readonly #clock: Clock
  readonly #lines: Line[] = Object.values(Priority).map(() => ({ waiters: new Set(), overtaken: 0 }))
  #limits: GovernorLimits
  #window = Infinity
  #active = 0
  #waiting = 0
  #admitting = false

  constructor(limits: GovernorLimits, clock: Clock) {
    this.#limits = limits
    this.#clock = clock
  }

  get state(): { active: number; waiting: number; limit: number } {
    return { active: this.#active, waiting: this.#waiting, limit: this.#limits.maxConcurrent }
  }

  setLimits(limits: GovernorLimits): void {
    this.#limits = limits
    this.#admit()
  }

  slowStart(): void {
    this.#window = Math.ceil(this.#limits.maxConcurrent * SLOW_START_SHARE)
  }

  take(priority: Priority, onTurn: (admission: Admission) => void): Slot {
    const waiter: Waiter = { line: this.#lines[priority] as Line, onTurn, holding: false }
    if (this.#waiting === 0 && this.#hasRoom()) this.#grant(waiter)
    else if (this.#waiting >= this.#limits.maxQueue && !this.#shedBelow(priority)) onTurn('queue-full')
    else {
      waiter.line.waiters.add(waiter)
      this.#waiting++
      waiter.cancelTimer = this.#clock.after(this.#limits.maxWait, () =>
        this.#refuse(waiter, 'queue-timeout'),
      )
    }
    return {
      raise: (raised) => {
        if (!waiter.line.waiters.delete(waiter)) return
        waiter.line = this.#lines[raised] as Line
        waiter.line.waiters.add(waiter)
      },
      release: () => {
        if (this.#leave(waiter) || !waiter.holding) return
        waiter.holding = false
        this.#active--
        this.#window++
        this.#admit()
      },
    }
  }

  #hasRoom(): boolean {
    return this.#active < Math.min(this.#window, this.#limits.maxConcurrent)
  }

  #grant(waiter: Waiter): void {
    this.#active++
    waiter.holding = true
    waiter.onTurn('granted')
  }

  #leave(waiter: Waiter): boolean {
    if (!waiter.line.waiters.delete(waiter)) return false
    if (waiter.line.waiters.size === 0) waiter.line.overtaken = 0
    this.#waiting--
    waiter.cancelTimer?.()
    return true
  }

  #refuse(waiter: Waiter, why: Admission): void {
    this.#leave(waiter)
    waiter.onTurn(why)
  }

  /** A queue full of misses must not turn a checkout away. */
  #shedBelow(priority: Priority): boolean {
    const [waiter] = this.#lines.findLast((line, at) => at > priority && line.waiters.size > 0)?.waiters ?? []
    if (waiter) this.#refuse(waiter, 'queue-full')
    return waiter !== undefined
  }

  #admit(): void {
    // A turn that ends at once calls back into here; the loop below carries on instead.
    if (this.#admitting) return
    this.#admitting = true
    while (this.#waiting > 0 && this.#hasRoom()) {
      const lines = this.#lines.filter((line) => line.waiters.size > 0)
      const next = lines.find((line) => line.overtaken >= MAX_OVERTAKEN) ?? (lines[0] as Line)
      for (const line of lines.slice(lines.indexOf(next) + 1)) line.overtaken++
      next.overtaken = 0
      const waiter = next.waiters.values().next().value as Waiter
      this.#leave(waiter)
      this.#grant(waiter)
    }
    this.#admitting = false
  }
}

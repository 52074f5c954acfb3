import type { Clock } from '../herd/clock.js'

/** A client that holds things up for this long in all loses its slot (rule 16). */
const STALL_MS = 100
/** How often, while a body's readers hold it up, those who hold up the others are broken off. */
const LAGGARD_MS = 4000

export interface PaceListener {
  /** The origin has been free to send for the whole timeout, and has not. */
  onSilence(): void
  onStall(): void
  onLaggards(): void
}

/** Keeps track of whose turn it is in an exchange, the origin's or the client's, and times each. */
export class Pace {
  readonly #clock: Clock
  readonly #listener: PaceListener
  #heardAt = 0
  /** Set while the wait is not the origin's doing. */
  #excusedAt: number | undefined
  #stalledFor = 0
  #cancelSilence: (() => void) | undefined
  #cancelStall: (() => void) | undefined

  constructor(clock: Clock, listener: PaceListener) {
    this.#clock = clock
    this.#listener = listener
  }

  get silentFor(): number {
    return this.#excusedAt === undefined ? this.#clock.now() - this.#heardAt : 0
  }

  start(timeout: number): void {
    this.heard()
    const check = () => {
      const left = timeout - this.silentFor
      if (left > 0) this.#cancelSilence = this.#clock.after(left, check)
      else this.#listener.onSilence()
    }
    this.#cancelSilence = this.#clock.after(timeout, check)
  }

  heard(): void {
    this.#heardAt = this.#clock.now()
  }

  allowSilence(): void {
    this.#cancelSilence?.()
  }

  /** The waits add up, or a steady trickle would keep its slot. */
  waitForClient(): void {
    this.#excusedAt ??= this.#clock.now()
    const lag = () => {
      this.#cancelStall = this.#clock.after(LAGGARD_MS, lag)
      this.#listener.onLaggards()
    }
    this.#cancelStall ??= this.#clock.after(Math.max(0, STALL_MS - this.#stalledFor), () => {
      this.#cancelStall = this.#clock.after(LAGGARD_MS, lag)
      this.#listener.onStall()
    })
  }

  clientIsBack(): void {
    this.heard()
    this.#stalledFor += this.#heardAt - (this.#excusedAt ?? this.#heardAt)
    this.#excusedAt = undefined
    this.#cancelStall?.()
    this.#cancelStall = undefined
    if (this.#stalledFor >= STALL_MS) this.#listener.onStall()
  }

  /** Leaves a wait out of the count, and starts the client's afresh. */
  async excuse(wait: Promise<unknown>): Promise<void> {
    this.#excusedAt = this.#clock.now()
    await wait
    this.#excusedAt = undefined
    this.#stalledFor = 0
    this.heard()
  }

  stop(): void {
    this.#cancelSilence?.()
    this.#cancelStall?.()
  }
}

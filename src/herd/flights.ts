import {
  type Claim,
  type Coordinator,
  type Copy,
  type Failure,
  MAX_PARALLEL_BUILDS,
  type Result,
} from './coordinator.js'
import type { Priority, Urgency } from './governor.js'
import { covers, type Labels, type Purge, PurgeLog, purgedSince } from './purge.js'

/** How a flight ended. The value of a private or failed one is for its first caller alone. */
export type Landing<T> =
  /** The value may still be arriving: callers can join until `finished` settles. */
  | { kind: 'shared'; value: T; finished?: Promise<Result> }
  | { kind: 'private'; reason: string; value?: T }
  | { kind: 'failed'; failure: Failure; value?: T; thrown?: unknown }

export interface Job<T> {
  labels: Labels
  /** The id of the copy that is to be replaced. */
  have?: string
  lockTimeout: number
  /**
   * Must call `mayStart` as it leaves the queue, and fail if that says no. Must not reject. It is overruled
   * once a parallel build has found that the value cannot be shared.
   */
  build(urgency: Urgency, mayStart: () => boolean, isOverruled: () => boolean): Promise<Landing<T>>
  /** Takes in another member's copy. Undefined if that does not spare the build. */
  adopt(copy: Copy): T | undefined
  /** Whether the callers have something to fall back on, so that a retry is not worth their wait. */
  isCovered(failure: Failure): boolean
  /** Whether a newcomer can still use a value that is arriving. */
  isJoinable?(value: T): boolean
}

const WOKEN_AT_ONCE = 16
const ABANDONED: Result = { kind: 'abandoned' }

/**
 * All callers' wait for one key. It belongs to the key, not to its first caller.
 * At most one claim waits for a turn; at most MAX_PARALLEL_BUILDS builds ever start.
 */
class Flight<T> {
  readonly #sleepers: ((landing: Landing<T>) => void)[] = []
  readonly #building = new Set<Claim>()
  readonly #urgency: Urgency
  #landed: Landing<T> | undefined
  #waiting: Claim | undefined
  /** Of those that are building, the one that has yet to leave the queue. */
  #queued: Claim | undefined
  #have: string[]
  #callers = 1
  #builds = 0
  #failures = 0

  constructor(
    private readonly key: string,
    private readonly job: Job<T>,
    priority: Priority,
    private readonly coordinator: Coordinator,
    private readonly purges: PurgeLog,
    private readonly close: () => void,
  ) {
    this.#urgency = { priority }
    this.#have = job.have === undefined ? [] : [job.have]
    this.#claim()
  }

  wait(): Promise<Landing<T>> {
    return this.#landed ? Promise.resolve(this.#landed) : new Promise((wake) => this.#sleepers.push(wake))
  }

  join(priority: Priority): boolean {
    if (this.#landed?.kind === 'shared' && this.job.isJoinable?.(this.#landed.value) === false) return false
    this.#callers++
    if (priority < this.#urgency.priority) {
      this.#urgency.priority = priority
      this.#urgency.onRaise?.()
    }
    this.#standBy()
    return true
  }

  /** What is being built may predate the purge: it still serves those who came before, but nobody else. */
  purge(purge: Purge): void {
    if (!covers(purge, this.job.labels)) return
    const started = [...this.#building].filter((claim) => claim !== this.#queued)
    if (started.length === 0) return
    this.close()
    this.#stopWaiting()
    for (const claim of started) claim.end(ABANDONED)
  }

  /** Gets in line for one more build, which the coordinator allows after `lockTimeout` (rule 9). */
  #standBy(): void {
    // A lone caller's request is not repeated: it may be a single-use link.
    if (this.#landed || this.#waiting || this.#callers < 2 || this.#building.size === 0) return
    if (!this.#queued && this.#builds < MAX_PARALLEL_BUILDS) this.#claim()
  }

  #stopWaiting(): void {
    this.#waiting?.end(ABANDONED)
    this.#waiting = undefined
  }

  async #claim(): Promise<void> {
    const { labels, lockTimeout } = this.job
    const claimedAt = this.purges.end
    const claim = this.coordinator.claim({
      key: this.key,
      address: labels.address,
      have: this.#have,
      lockTimeout,
    })
    this.#waiting = claim
    const turn = await claim.turn
    if (this.#waiting !== claim) return
    this.#waiting = undefined
    if (turn.kind === 'build') return this.#build(claim)
    if (turn.kind === 'failed') return this.#fail(turn)
    // Another caller's private answer does not replace the one that is being built for this flight's first.
    if (turn.kind === 'private') return this.#building.size === 0 ? this.#land(turn) : undefined
    if (purgedSince(claimedAt, turn.copy)) return this.#claim()
    const value = this.job.adopt(turn.copy)
    if (value !== undefined) return this.#land({ kind: 'shared', value })
    this.#have = [...this.#have, turn.copy.id]
    return this.#claim()
  }

  async #build(claim: Claim): Promise<void> {
    this.#builds++
    this.#queued = claim
    this.#building.add(claim)
    const mayStart = () => {
      if (this.#landed) return false
      this.#queued = undefined
      claim.start()
      this.#standBy()
      return true
    }
    const landing = await this.job.build(this.#urgency, mayStart, () => this.#landed?.kind === 'private')
    if (this.#queued === claim) this.#queued = undefined
    if (landing.kind === 'failed') {
      this.#building.delete(claim)
      if (this.#building.size === 0) this.#stopWaiting()
      const { failure } = landing
      claim.end(failure.retryIn === undefined ? { kind: 'failed', failure } : ABANDONED)
      return this.#fail(landing)
    }
    this.#land(landing)
    const result =
      landing.kind === 'shared' ? await landing.finished : { kind: landing.kind, reason: landing.reason }
    if (this.#landed === landing) this.close()
    this.#building.delete(claim)
    claim.end(result ?? { kind: 'built' })
  }

  /** A failure does not release the herd: at most one retry, then everyone gets the error (rule 11). */
  #fail(landing: Extract<Landing<T>, { kind: 'failed' }>): void {
    this.#failures++
    if (this.#landed || this.#building.size > 0) return
    const mayRepeat = this.#callers > 1 || this.#builds === 0
    const tried = landing.failure.retryIn === undefined
    if (mayRepeat && tried && this.#failures === 1 && !this.job.isCovered(landing.failure)) this.#claim()
    else this.#land(landing)
  }

  #land(landing: Landing<T>): void {
    if (this.#landed) return
    this.#landed = landing
    this.#stopWaiting()
    if (landing.kind !== 'shared' || !landing.finished) this.close()
    this.#wake(landing, 0)
  }

  /**
   * A few at a time, all within this turn of the event loop. Woken together, callers would advance in step,
   * and the one who has waited longest would be answered no sooner than the last.
   */
  #wake(landing: Landing<T>, from: number): void {
    const next = from + WOKEN_AT_ONCE
    for (const wake of this.#sleepers.slice(from, next)) wake(landing)
    // A tick that is queued from a microtask runs once all microtasks have.
    if (next < this.#sleepers.length) queueMicrotask(() => process.nextTick(() => this.#wake(landing, next)))
  }
}

/** Makes all who want the same key at the same time share one build. */
export class Flights<T> {
  /** Every purge, for judging a value by when its build started. */
  readonly purges = new PurgeLog()
  readonly #flights = new Map<string, Flight<T>>()
  readonly #coordinator: Coordinator

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator
  }

  get size(): number {
    return this.#flights.size
  }

  /** `describe` is called only if the caller is the first. */
  join(
    key: string,
    priority: Priority,
    describe: () => Job<T>,
  ): { landing: Promise<Landing<T>>; first: boolean } {
    const running = this.#flights.get(key)
    if (running?.join(priority)) return { landing: running.wait(), first: false }
    const flight: Flight<T> = new Flight(key, describe(), priority, this.#coordinator, this.purges, () => {
      if (this.#flights.get(key) === flight) this.#flights.delete(key)
    })
    this.#flights.set(key, flight)
    return { landing: flight.wait(), first: true }
  }

  purge(purge: Purge, now: number): void {
    this.purges.add(purge, now)
    for (const flight of [...this.#flights.values()]) flight.purge(purge)
  }
}

import { BusyMap } from './busy-map.js'
import {
  ABANDONED,
  type Claim,
  type Coordinator,
  type Copy,
  type Failure,
  MAX_PARALLEL_BUILDS,
  type Result,
  UNWANTED,
} from './coordinator.js'
import { covers, type Labels, type Purge, PurgeLog, purgedSince } from './purge.js'
import { ShortSet } from './short-set.js'
import type { Urgency, Work } from './slots.js'

/** How a flight ended. The value of a private or failed one is for its first caller alone. */
export type FlightResult<T> =
  /** The value may still be arriving: callers can join until `finished` settles. */
  | { kind: 'shared'; value: T; finished?: Promise<Result> }
  | { kind: 'private'; reason: string; value?: T }
  | { kind: 'failed'; failure: Failure; value?: T; thrown?: unknown }

type Failed<T> = Extract<FlightResult<T>, { kind: 'failed' }>

/** What a flight gives one of its builds. */
export interface BuildControl {
  urgency: Urgency
  /** Must be called as the build leaves the queue. If it returns false, the build must fail unstarted. */
  mayStart(): boolean
  /** Whether a parallel build has found that the value cannot be shared. */
  isOverruled(): boolean
}

export interface Job<T> {
  /** Its own, since the flight and the queue add to it. */
  work: Work
  labels: Labels
  /** The id of the copy that is to be replaced. */
  have?: string
  lockTimeout: number
  /** The longest to wait for builds that other flights have under way. */
  maxWait?: number
  build(control: BuildControl): Promise<FlightResult<T>>
  /** Takes in another member's copy. Undefined if that does not spare the build. */
  adopt(copy: Copy): T | undefined
  /** Whether the callers have something to fall back on, so that a retry is not worth their wait. */
  isCovered(failure: Failure): boolean
  /** Whether a newcomer can still use a value that is arriving. */
  isJoinable?(value: T): boolean
}

/** One caller's place in a flight. */
export interface Waiter<T> {
  result: Promise<FlightResult<T>>
  /** Whether this caller's job is the one that runs. */
  first: boolean
  /** That job's. */
  work: Work
  /** A build that has not started is dropped when its last caller leaves. Call it at most once. */
  leave(): void
}

const WOKEN_AT_ONCE = 16
const INTERNAL_ERROR: Failure = { status: 502, reason: 'internal-error', responded: false }

/**
 * All callers' wait for one key. It belongs to the key, not to its first caller.
 * At most one claim waits for a turn; at most MAX_PARALLEL_BUILDS builds ever start.
 */
class Flight<T> {
  readonly #wakers: ((result: FlightResult<T>) => void)[] = []
  readonly #building = new ShortSet<Claim>()
  readonly #urgency: Urgency
  #result: FlightResult<T> | undefined
  #waiting: Claim | undefined
  /** Of those that are building, the one that has yet to leave the queue. */
  #queued: Claim | undefined
  #have: string[]
  /** How many callers have ever joined, and how many have not left. */
  #callers = 1
  #present = 1
  #builds = 0
  #failures = 0

  constructor(
    private readonly key: string,
    private readonly job: Job<T>,
    private readonly coordinator: Coordinator,
    private readonly purges: PurgeLog,
    private readonly close: () => void,
  ) {
    this.#urgency = job.work
    this.#urgency.key = key
    this.#have = job.have === undefined ? [] : [job.have]
  }

  get isJoinable(): boolean {
    return this.#result?.kind !== 'shared' || this.job.isJoinable?.(this.#result.value) !== false
  }

  start(): Waiter<T> {
    this.#claim()
    return this.#waiter(true)
  }

  join(): Waiter<T> {
    this.#callers++
    this.#present++
    this.#standBy()
    return this.#waiter(false)
  }

  /** What is being built may predate the purge: it still serves those who came before, but nobody else. */
  purge(purge: Purge): void {
    if (!covers(purge, this.job.labels)) return
    const started = this.#started()
    if (started.length === 0) return
    this.close()
    this.#stopWaiting()
    for (const claim of started) claim.end(ABANDONED)
  }

  #waiter(first: boolean): Waiter<T> {
    const known = this.#result
    const result = known
      ? Promise.resolve(known)
      : new Promise<FlightResult<T>>((wake) => this.#wakers.push(wake))
    return { result, first, work: this.job.work, leave: this.#leave }
  }

  readonly #leave = (): void => {
    if (--this.#present > 0 || this.#result) return
    this.#stopWaiting()
    if (this.#started().length > 0) return
    this.#settle({ kind: 'failed', failure: UNWANTED })
    this.#urgency.onWithdraw?.()
  }

  #started(): Claim[] {
    return this.#building.all().filter((claim) => claim !== this.#queued)
  }

  /** Asks for one more build, which the coordinator allows after `lockTimeout` (rule 9). */
  #standBy(): void {
    // A lone caller's request is not repeated: it may be a single-use link.
    if (this.#result || this.#waiting || this.#callers < 2 || this.#building.size === 0) return
    if (!this.#queued && this.#builds < MAX_PARALLEL_BUILDS) this.#claim()
  }

  #stopWaiting(): void {
    this.#waiting?.end(ABANDONED)
    this.#waiting = undefined
  }

  /** A throw fails this flight, and nothing else. */
  #claim(): void {
    this.#takeTurn().catch((thrown) => this.#settle({ kind: 'failed', failure: INTERNAL_ERROR, thrown }))
  }

  async #takeTurn(): Promise<void> {
    const { labels, lockTimeout, maxWait } = this.job
    const claimedAt = this.purges.end
    const { key } = this
    const claim = this.coordinator.claim({
      key,
      address: labels.address,
      have: this.#have,
      lockTimeout,
      maxWait,
    })
    this.#waiting = claim
    const turn = await claim.turn
    if (this.#waiting !== claim) return
    this.#waiting = undefined
    if (turn.kind === 'build') return await this.#build(claim)
    if (turn.kind === 'failed') return this.#fail(turn)
    // Another caller's private answer does not replace the one that is being built for this flight's first.
    if (turn.kind === 'private') return this.#building.size === 0 ? this.#settle(turn) : undefined
    if (purgedSince(claimedAt, turn.copy)) return this.#claim()
    const value = this.job.adopt(turn.copy)
    if (value !== undefined) return this.#settle({ kind: 'shared', value })
    this.#have = [...this.#have, turn.copy.id]
    return this.#claim()
  }

  async #build(claim: Claim): Promise<void> {
    this.#builds++
    this.#queued = claim
    this.#building.add(claim)
    const result = await this.job
      .build({
        urgency: this.#urgency,
        mayStart: () => {
          if (this.#result || this.#present === 0) return false
          this.#queued = undefined
          claim.start()
          this.#standBy()
          return true
        },
        isOverruled: () => this.#result?.kind === 'private',
      })
      .catch((thrown): Failed<T> => ({ kind: 'failed', failure: INTERNAL_ERROR, thrown }))
    if (this.#queued === claim) this.#queued = undefined
    if (result.kind === 'failed') {
      this.#building.delete(claim)
      if (this.#building.size === 0) this.#stopWaiting()
      const { failure } = result
      claim.end(failure.retryIn === undefined ? { kind: 'failed', failure } : ABANDONED)
      return this.#fail(result)
    }
    this.#settle(result)
    const ending =
      result.kind === 'shared'
        ? await result.finished?.catch(() => ABANDONED)
        : { kind: result.kind, reason: result.reason }
    if (this.#result === result) this.close()
    this.#building.delete(claim)
    claim.end(ending ?? { kind: 'built' })
  }

  /** A failure does not release the herd: at most one retry, then everyone gets the error (rule 11). */
  #fail(result: Failed<T>): void {
    this.#failures++
    if (this.#result || this.#building.size > 0) return
    const mayRepeat = this.#present > 0 && (this.#callers > 1 || this.#builds === 0)
    const tried = result.failure.retryIn === undefined
    if (mayRepeat && tried && this.#failures === 1 && !this.job.isCovered(result.failure)) this.#claim()
    else this.#settle(result)
  }

  #settle(result: FlightResult<T>): void {
    if (this.#result) return
    this.#result = result
    this.#stopWaiting()
    if (result.kind !== 'shared' || !result.finished) this.close()
    this.#wake(result, 0)
  }

  /**
   * A few at a time, all within this turn of the event loop. Woken together, callers would advance in step,
   * and the one who has waited longest would be answered no sooner than the last.
   */
  #wake(result: FlightResult<T>, from: number): void {
    const next = from + WOKEN_AT_ONCE
    for (const wake of this.#wakers.slice(from, next)) wake(result)
    // A tick that is queued from a microtask runs once all microtasks have.
    if (next < this.#wakers.length) queueMicrotask(() => process.nextTick(() => this.#wake(result, next)))
  }
}

/** Makes all who want the same key at the same time share one build. */
export class Flights<T> {
  /** Every purge, for judging a value by when its build started. */
  readonly purges = new PurgeLog()
  readonly #flights = new BusyMap<string, Flight<T>>()
  readonly #coordinator: Coordinator

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator
  }

  get size(): number {
    return this.#flights.size
  }

  has(key: string): boolean {
    return this.#flights.has(key)
  }

  /** `describe` is called only if the caller is the first. */
  join(key: string, describe: () => Job<T>): Waiter<T> {
    const running = this.#flights.get(key)
    if (running?.isJoinable) return running.join()
    const flight: Flight<T> = new Flight(key, describe(), this.#coordinator, this.purges, () => {
      if (this.#flights.get(key) === flight) this.#flights.delete(key)
    })
    this.#flights.set(key, flight)
    return flight.start()
  }

  purge(purge: Purge, now: number): void {
    this.purges.add(purge, now)
    for (const flight of [...this.#flights.values()]) flight.purge(purge)
  }
}

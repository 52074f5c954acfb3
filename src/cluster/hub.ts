import { allocated } from '../garbage.js'
import { Backoff } from '../herd/backoff.js'
import { BusyMap } from '../herd/busy-map.js'
import type { Clock } from '../herd/clock.js'
import {
  type BackingStore,
  type Claim,
  type ClaimRequest,
  type Coordinator,
  type Copy,
  type LoanRequest,
  MAX_PARALLEL_BUILDS,
  notTried,
  type OnLoan,
  type Result,
  type Turn,
} from '../herd/coordinator.js'
import { deferred } from '../herd/deferred.js'
import {
  type Mark,
  type Purge,
  type PurgeListener,
  PurgeListeners,
  PurgeLog,
  purgedSince,
} from '../herd/purge.js'

const NOT_STORED = notTried(504, 'not-stored')

interface HubParts {
  backing?: BackingStore
  upstream?: Coordinator
  backoff?: Backoff
}

interface ClaimEntry {
  request: ClaimRequest
  /** Unset once the claimant has its turn, or has gone. */
  give: ((turn: Turn) => void) | undefined
  /**
   * Purges after this mark may have outdated what the entry brings back. It is set at the grant: a worker's
   * word that it has started can arrive after a purge that came later.
   */
  since: Mark
  upstream?: Claim
  overdue: boolean
  /** Set while it waits for its turn. */
  cancelDeadline?: () => void
  /** Set once its build has started. */
  cancelTimer?: () => void
}

interface Lock {
  holders: Set<ClaimEntry>
  waiters: Set<ClaimEntry>
}

/**
 * The coordinator of one machine. Workers reach it by messages, and it stands for all of them before an
 * upstream coordinator, so the machine still builds a key once when that one is away.
 */
export class Hub implements Coordinator {
  readonly #locks = new BusyMap<string, Lock>()
  readonly #listeners = new PurgeListeners()
  readonly #purges = new PurgeLog()
  readonly #backoff: Backoff
  readonly #clock: Clock
  readonly #backing: BackingStore | undefined
  readonly #upstream: Coordinator | undefined

  constructor(clock: Clock, { backing, upstream, backoff = new Backoff() }: HubParts = {}) {
    this.#backoff = backoff
    this.#clock = clock
    this.#backing = backing
    this.#upstream = upstream
    upstream?.onPurge((purge) => this.#spread(purge))
  }

  get shares(): boolean {
    return this.#backing !== undefined || this.#upstream !== undefined
  }

  /** Keys that somebody is building or waiting for. */
  get size(): number {
    return this.#locks.size
  }

  claim(request: ClaimRequest): Claim {
    const { promise, resolve } = deferred<Turn>()
    const entry: ClaimEntry = { request, give: resolve, since: this.#purges.end, overdue: false }
    const copy = this.#backing?.get(request)
    if (copy instanceof Promise) copy.then((found) => entry.give && this.#enter(entry, found))
    else this.#enter(entry, copy)
    return { turn: promise, start: () => this.#start(entry), end: (result) => this.#end(entry, result) }
  }

  lend(request: LoanRequest, onLoan: OnLoan): boolean {
    return this.#backing?.lend?.(request, onLoan) ?? false
  }

  purge(purge: Purge): Promise<number> {
    return this.#upstream ? this.#upstream.purge(purge) : this.#spread(purge)
  }

  onPurge(listener: PurgeListener): () => void {
    return this.#listeners.add(listener)
  }

  #spread(purge: Purge): Promise<number> {
    this.#purges.add(purge, this.#clock.now())
    return this.#listeners.tell(purge)
  }

  /** `copy` is what the backing store had. */
  #enter(entry: ClaimEntry, copy: Copy | undefined): void {
    const { key, maxWait, onlyStored } = entry.request
    const failure = onlyStored ? NOT_STORED : this.#backoff.holding(key, this.#clock.now())
    if (copy) this.#give(entry, { kind: 'copy', copy })
    else if (failure) this.#give(entry, { kind: 'failed', failure })
    else {
      const lock = this.#locks.get(key) ?? { holders: new Set(), waiters: new Set() }
      this.#locks.set(key, lock)
      lock.waiters.add(entry)
      this.#advance(key)
      if (entry.give && maxWait !== undefined)
        entry.cancelDeadline = this.#clock.after(maxWait, () => this.#giveUp(entry))
    }
  }

  #advance(key: string): void {
    const lock = this.#locks.get(key)
    if (!lock) return
    const [next] = lock.waiters
    if (!next && lock.holders.size === 0) this.#locks.delete(key)
    if (!next || lock.holders.size >= MAX_PARALLEL_BUILDS) return
    for (const holder of lock.holders) if (!holder.overdue) return
    lock.waiters.delete(next)
    lock.holders.add(next)
    next.since = this.#purges.end
    if (this.#upstream) this.#askUpstream(this.#upstream, lock, next)
    else this.#give(next, { kind: 'build' })
  }

  async #askUpstream(upstream: Coordinator, lock: Lock, entry: ClaimEntry): Promise<void> {
    entry.upstream = upstream.claim(entry.request)
    const turn = await entry.upstream.turn
    if (!lock.holders.has(entry)) return
    if (turn.kind === 'build') return this.#give(entry, turn)
    // Another machine did the work: this entry hears of it like any other waiter.
    lock.holders.delete(entry)
    lock.waiters.add(entry)
    this.#settle(lock, entry, turn.kind === 'copy' ? { kind: 'built', copy: turn.copy } : turn)
  }

  #give(entry: ClaimEntry, turn: Turn): void {
    if (turn.kind === 'copy') allocated(turn.copy.bytes.length)
    entry.give?.(turn)
    entry.give = undefined
    entry.cancelDeadline?.()
  }

  /** Builds that trickle to their readers can hold a lock for ever (rule 9). */
  #giveUp(entry: ClaimEntry): void {
    this.#give(entry, { kind: 'failed', failure: notTried(504, 'origin-timeout') })
    this.#end(entry, { kind: 'abandoned' })
  }

  #start(entry: ClaimEntry): void {
    const { key, lockTimeout } = entry.request
    if (!this.#locks.get(key)?.holders.has(entry)) return
    entry.upstream?.start()
    entry.cancelTimer = this.#clock.after(lockTimeout, () => {
      entry.overdue = true
      this.#advance(key)
    })
  }

  #end(entry: ClaimEntry, result: Result): void {
    const { key } = entry.request
    const lock = this.#locks.get(key)
    entry.give = undefined
    entry.cancelTimer?.()
    entry.cancelDeadline?.()
    if (lock?.holders.delete(entry)) {
      entry.upstream?.end(this.#isOutdated(entry, result) ? { kind: 'abandoned' } : result)
      this.#settle(lock, entry, result)
    } else if (lock?.waiters.delete(entry)) this.#advance(key)
  }

  #isOutdated(entry: ClaimEntry, result: Result): boolean {
    return result.kind === 'built' && result.copy !== undefined && purgedSince(entry.since, result.copy)
  }

  #settle(lock: Lock, entry: ClaimEntry, result: Result): void {
    const { key } = entry.request
    const wake = (turn: Turn) => {
      for (const waiter of lock.waiters) {
        if (turn.kind === 'copy' && waiter.request.have?.includes(turn.copy.id)) continue
        lock.waiters.delete(waiter)
        this.#give(waiter, turn)
      }
    }
    if (result.kind === 'failed') {
      this.#backoff.failed(key, result.failure, this.#clock.now())
      if (lock.holders.size === 0) wake(result)
    } else if (result.kind !== 'abandoned') {
      this.#backoff.succeeded(key)
      // Slower builds of the value that has now arrived must not hold up the next one.
      for (const holder of lock.holders) if (holder.cancelTimer) holder.overdue = true
      if (result.kind === 'private') wake(result)
      else if (result.copy && !this.#isOutdated(entry, result)) {
        allocated(result.copy.bytes.length)
        this.#backing?.put(result.copy)
        wake({ kind: 'copy', copy: result.copy })
      }
    }
    this.#advance(key)
  }
}

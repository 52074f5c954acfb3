import { BusyMap } from './busy-map.js'
import { CapFinder, type Watch } from './cap-finder.js'
import type { Clock } from './clock.js'
import { Counts } from './counts.js'
import { Parked } from './parked.js'
import { nameOfPriority, Priority, type PriorityName } from './priority.js'
import { RecentTurns } from './recent-turns.js'
import { type ClientWork, type GovernorLimits, SiteQueue } from './site-queue.js'
import type { Admission, Slot, Slots, Work } from './slots.js'

export interface QueueState {
  active: number
  /** Requests that are at the origin but wait for a slow client. They are not counted in `active`. */
  stalled: number
  waiting: number
  limit: number
  /** Requests that got no turn, since start. */
  refused: Record<PriorityName, number>
}

/** How full the origin is of buyers' work: that of the first three classes. */
export interface Load {
  cap: number
  /** Whether the cap has yet to be found. */
  isGuess: boolean
  /** How long a request has lately held its slot. Undefined until one has finished. */
  meanMs: number | undefined
  active: number
  waiting: number
  longestWaitMs: number
}

interface Job extends ClientWork {
  site: SiteQueue<Job>
  work: Work
  /** Its priority but for a flight's waiters. */
  ownPriority: Priority
  onTurn(admission: Admission): void
  cancelTimer: (() => void) | undefined
  holding: { since: number; watch: Watch | undefined } | undefined
}

/** The wait that a visitor will sit through. One who is not yet buying gives up at about 10 s. */
const PATIENCE_MS: Record<PriorityName, number> = {
  order: 20_000,
  page: 8000,
  buyer: 8000,
  normal: 8000,
  optional: 4000,
  refresh: Infinity,
  warm: Infinity,
}
/** A slow origin's visitors wait at least this many of its response times. */
const LEAST_WAIT_IN_RESPONSES = 3
/** The most of the slots that one address may hold with work that is not a buyer's. */
const SHARE_FOR_ONE = 0.75
/** The same while others want some and the cap is a guess, which may be many times the workers. */
const SHARE_OF_A_GUESS = 0.125
const QUICK_MS = 1000
const SLOW_START_SHARE = 1 / 8
const LEAST_AVERAGED = 16

/** Keeps the work in hand under a cap. The rest waits in bounded queues, in the order of rule 15. */
export class Governor implements Slots {
  readonly #clock: Clock
  readonly #sites = new Map<string, SiteQueue<Job>>()
  /** Those with queued work, next turn first. */
  readonly #waitingSites = new Set<SiteQueue<Job>>()
  readonly #heldBy = new Counts()
  readonly #recent = new RecentTurns()
  readonly #parked: Parked<Job>
  /** By flight: the visitors who wait for it in any worker, and its build if that is queued. */
  readonly #waiters = new Counts()
  readonly #queuedBuilds = new BusyMap<string, Job>()
  #limits: GovernorLimits
  #finder: CapFinder | undefined
  #isShared = false
  #active = 0
  #window = Infinity
  #meanMs: number | undefined
  #finished = 0
  #admitting = false

  constructor(limits: GovernorLimits, clock: Clock) {
    this.#limits = limits
    this.#clock = clock
    this.#parked = new Parked(clock, (job) => job.onTurn('reclaimed'))
    this.setLimits(limits)
  }

  stateOf(name = ''): QueueState {
    const site = this.#site(name)
    return {
      active: site.active,
      stalled: this.#parked.count((job) => job.site === site),
      waiting: site.waiting.size,
      limit: this.#capOf(site),
      refused: { ...site.refused },
    }
  }

  loadOf(name = ''): Load {
    const site = this.#site(name)
    const { oldest } = site.backlog
    const longestWaitMs = oldest ? this.#clock.now() - oldest.queuedAt : 0
    return {
      cap: this.#shareOf(site),
      isGuess: this.#finder?.isGuessing === true,
      meanMs: this.#meanMs,
      active: site.activeForBuyers,
      waiting: site.backlog.size,
      longestWaitMs,
    }
  }

  /** `bySite` has the limits of each site on its own. */
  setLimits(limits: GovernorLimits, bySite: ReadonlyMap<string, GovernorLimits> = new Map()): void {
    this.#limits = limits
    this.#isShared = bySite.size > 1
    for (const [name, own] of bySite) this.#site(name).limits = own
    this.#finder = limits.findsCap ? (this.#finder ?? new CapFinder(limits.maxConcurrent)) : undefined
    this.#finder?.setCeiling(limits.maxConcurrent)
    this.#admit()
  }

  slowStart(): void {
    this.#window = Math.ceil(this.#cap * SLOW_START_SHARE)
  }

  addWaiters(key: string, count: number): void {
    this.#waiters.add(key, count)
    const build = this.#queuedBuilds.get(key)
    if (build && this.#priorityOf(build) !== build.priority) this.#requeue(build)
  }

  take(work: Work, onTurn: (admission: Admission) => void): Slot {
    const { visitor = '', buyer, key } = work
    const client = buyer ?? visitor
    // Anyone can ask for a callback's address, or keep a cart while they crawl.
    const isDemoted = work.priority < Priority.normal && this.#recent.isGreedy(client)
    const priority = isDemoted ? Priority.normal : work.priority
    // One visitor's misses and passes take turns, so neither waits behind a run of the other.
    const owner = key === undefined ? visitor : `${visitor} build`
    const site = this.#site(work.site ?? '')
    const job: Job = {
      site,
      work,
      onTurn,
      owner,
      client,
      priority,
      ownPriority: priority,
      isLeft: false,
      waiters: 0,
      queuedAt: this.#clock.now(),
      cancelTimer: undefined,
      holding: undefined,
    }
    job.priority = this.#priorityOf(job)
    if (this.#hasRoom() && this.#mayGrow(site) && this.#mayHold(job)) this.#grant(job)
    else this.#enqueue(job)
    return {
      // With one owner, all such work together gets one visitor's turns.
      defer: () => this.#requeue(job, { ownPriority: Priority.normal, owner: 'left', isLeft: true }),
      park: () => {
        if (!job.holding) return
        this.#parked.add(job)
        this.#free(job, undefined)
      },
      release: (wasDone) => this.#release(job, wasDone === true),
    }
  }

  get #cap(): number {
    return this.#finder?.cap ?? this.#limits.maxConcurrent
  }

  #site(name: string): SiteQueue<Job> {
    let site = this.#sites.get(name)
    if (!site) {
      site = new SiteQueue<Job>()
      this.#sites.set(name, site)
    }
    return site
  }

  #capOf({ limits }: SiteQueue<Job>): number {
    return Math.min(this.#cap, limits?.maxConcurrent ?? Infinity)
  }

  /** The slots that a site can count on while the others keep theirs busy. */
  #shareOf(site: SiteQueue<Job>): number {
    const others = this.#waitingSites.size - Number(this.#waitingSites.has(site))
    return Math.min(this.#capOf(site), this.#cap / (others + 1))
  }

  /** Also brings its count of waiters up to date. */
  #priorityOf(job: Job): Priority {
    const { key } = job.work
    job.waiters = key === undefined ? 0 : this.#waiters.of(key)
    if (job.waiters > 1) return Math.min(job.ownPriority, Priority.page) as Priority
    return job.waiters === 1 && job.ownPriority >= Priority.refresh ? Priority.normal : job.ownPriority
  }

  #requeue(job: Job, changes?: Partial<Job>): void {
    if (!this.#dequeue(job)) return
    Object.assign(job, changes)
    job.priority = this.#priorityOf(job)
    job.queuedAt = this.#clock.now()
    this.#wait(job)
    this.#admit()
  }

  #patienceOf({ priority, work, isLeft, site }: Job): number {
    const { maxWait, refusesEarly } = site.limits ?? this.#limits
    if (!refusesEarly || isLeft) return maxWait
    const isBuying =
      work.priority === Priority.order || (work.buyer !== undefined && priority <= Priority.buyer)
    const usual = PATIENCE_MS[isBuying ? 'order' : nameOfPriority(priority)]
    return Math.min(maxWait, Math.max(usual, (this.#meanMs ?? 0) * LEAST_WAIT_IN_RESPONSES))
  }

  #enqueue(job: Job): void {
    const { waiting, limits = this.#limits } = job.site
    const meanMs = this.#finished >= LEAST_AVERAGED ? (this.#meanMs ?? 0) : 0
    const likelyWait = (waiting.aheadOf(job) * meanMs) / this.#shareOf(job.site)
    const isFull = waiting.size >= limits.maxQueue
    const displaced = isFull ? waiting.displacedBy(job) : undefined
    if (likelyWait > this.#patienceOf(job) * 1.5 || (isFull && !displaced)) this.#refuse(job, 'queue-full')
    else {
      if (displaced) this.#refuse(displaced, 'queue-full')
      this.#wait(job)
    }
  }

  #wait(job: Job): void {
    job.site.add(job)
    this.#waitingSites.add(job.site)
    if (job.work.key !== undefined) this.#queuedBuilds.set(job.work.key, job)
    job.cancelTimer = this.#clock.after(this.#patienceOf(job), () => this.#refuse(job, 'queue-timeout'))
  }

  /** False if it was not in the queue. */
  #dequeue(job: Job): boolean {
    const { key } = job.work
    job.cancelTimer?.()
    if (key !== undefined && this.#queuedBuilds.get(key) === job) this.#queuedBuilds.delete(key)
    const wasQueued = job.site.delete(job)
    if (job.site.waiting.size === 0) this.#waitingSites.delete(job.site)
    return wasQueued
  }

  #refuse(job: Job, why: Admission): void {
    this.#dequeue(job)
    job.site.refused[nameOfPriority(job.priority)]++
    job.onTurn(why)
  }

  #hasRoom(): boolean {
    return this.#active < Math.min(this.#window, this.#cap)
  }

  #mayGrow(site: SiteQueue<Job>): boolean {
    const { active } = site
    // A site whose pages hang must not take the others down. One that is answering may have the last slot too.
    const wouldTakeAll = this.#isShared && active > 0 && active + 1 >= this.#cap
    return active < this.#capOf(site) && (!wouldTakeAll || this.#clock.now() - site.quickAt < QUICK_MS)
  }

  /** A crawler leaves some slots free, so that the next visitor need not wait for its slow searches. */
  readonly #mayHold = ({ priority, client, work: { visitor } }: Job): boolean => {
    if (priority < Priority.normal || !visitor) return true
    const isCrowding =
      this.#finder?.isGuessing && this.#recent.isGreedy(client) && this.#recent.hasOthersThan(client)
    const most =
      this.#limits.maxForOne ?? Math.floor(this.#cap * (isCrowding ? SHARE_OF_A_GUESS : SHARE_FOR_ONE))
    return this.#heldBy.of(visitor) < Math.max(1, most)
  }

  #countActive({ site, priority, work }: Job, change: 1 | -1): void {
    this.#active += change
    site.active += change
    if (priority <= Priority.buyer) site.activeForBuyers += change
    this.#heldBy.add(work.visitor ?? '', change)
  }

  #grant(job: Job): void {
    this.#countActive(job, 1)
    job.holding = { since: this.#clock.now(), watch: this.#finder?.watch(this.#active) }
    this.#recent.add(job.client)
    this.#parked.watch(this.#active, this.#cap)
    job.onTurn('granted')
  }

  #release(job: Job, wasDone: boolean): void {
    if (!job.holding) {
      this.#dequeue(job)
      this.#parked.delete(job)
      this.#parked.watch(this.#active, this.#cap)
      return
    }
    const ms = wasDone ? this.#clock.now() - job.holding.since : undefined
    if (ms !== undefined) {
      const weight = 1 / Math.min(++this.#finished, Math.max(LEAST_AVERAGED, this.#cap * 2))
      this.#meanMs = (this.#meanMs ?? 0) * (1 - weight) + ms * weight
      if (ms < QUICK_MS) job.site.quickAt = job.holding.since + ms
      this.#parked.otherWorkFinished()
    }
    this.#free(job, ms)
  }

  /** `ms` is unset if its time says nothing of the origin's speed. */
  #free(job: Job, ms: number | undefined): void {
    job.holding?.watch?.(job.work.kind ?? '', ms)
    job.holding = undefined
    this.#countActive(job, -1)
    this.#window++
    this.#admit()
    this.#parked.watch(this.#active, this.#cap)
  }

  /** From the site that holds fewest slots, so that one's crowd or slow pages do not hold another up. */
  #next(): Job | undefined {
    const sites = this.#waitingSites
    const isAlone = sites.size === 1
    for (const site of isAlone ? sites : [...sites].sort((a, b) => a.active - b.active)) {
      const job = this.#mayGrow(site) ? site.next(this.#mayHold) : undefined
      if (isAlone) return job
      if (!job) continue
      sites.delete(site)
      sites.add(site)
      return job
    }
    return undefined
  }

  #admit(): void {
    // A turn that ends at once calls back into here; the loop below carries on instead.
    if (this.#admitting) return
    this.#admitting = true
    while (this.#hasRoom() && this.#waitingSites.size > 0) {
      const job = this.#next()
      if (!job) break
      this.#dequeue(job)
      this.#grant(job)
    }
    this.#admitting = false
  }
}

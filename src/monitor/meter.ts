import { BusySet } from '../herd/busy-map.js'
import type { Clock } from '../herd/clock.js'
import { Priority } from '../herd/priority.js'
import { type Listed, Roster } from '../herd/roster.js'
import type { Admission, Slot, Slots, Work } from '../herd/slots.js'
import { isBypass } from '../policy/reasons.js'
import type { CacheRequest } from '../policy/request.js'
import { withoutValues } from '../policy/target.js'
import { isForFile } from '../policy/work.js'
import { type Build, type Builds, buildsOf } from './builds.js'
import { BusyTime } from './busy-time.js'
import { addCost } from './costs.js'
import { type CostLabel, callOf, labelsOf, ownLabelOf, type Purpose, pageNameOf } from './purpose.js'
import { noSigns, noWork, type OriginFailure, type Reading, SLOW_MS } from './reading.js'

/** Between two readings. So many tell as much as all would. */
const MAX_FAILURES = 100
const MAX_WORKING = 500
/** Beyond so many names in one reading, only a page that costs this many times the mean could come near the top. */
const FLOOD_OF_NAMES = 500
const DEAR = 3
/** Naming and adding up so many in a row costs far less than doing it for each as it ends. */
const COUNTED_TOGETHER = 32

/** One request to the origin, as the meter follows it. */
export interface Metered extends Listed {
  readonly purpose: Purpose
  readonly work: Work
  /** Whether any of its time has been counted. */
  isCounted: boolean
  sentAt?: number
  /** Since when it has waited for its turn; then, until when its time has been counted. */
  at: number
  /** For how long the origin has owed it more. */
  silentFor(): number
}

/** A time for which a request has held its slot. It outlasts the request, and so must not lead to its body. */
interface Span {
  purpose: Purpose
  isFirst: boolean
  since: number
  until: number
}

/** Not a WeakMap, whose entries cost the collector more than all the measuring does. */
interface MeteredWork extends Work {
  metered?: Metered
}

/**
 * Measures what one site's requests cost the origin in this process, and notes how the origin answers. It stands
 * between the origin and its slots, so that PHP's time is the time for which the governor counts a slot as taken.
 */
export class Meter implements Slots {
  readonly #slots: Slots
  readonly #clock: Clock
  readonly #queued = new BusySet<Metered>()
  readonly #running = new Roster<Metered>()
  readonly #busy = new BusyTime()
  #working = new Map<string, number>()
  /** The latest of those that found no room there. */
  #lastWorking: [page: string, at: number] | undefined
  #uncounted: Span[] = []
  #work = noWork()
  #signs = noSigns()
  #lastEventAt = 0

  constructor(slots: Slots, clock: Clock) {
    this.#slots = slots
    this.#clock = clock
  }

  /** Call just before the work asks for its slot. */
  follow(work: MeteredWork, purpose: Purpose): Metered {
    const metered: Metered = { purpose, work, isCounted: false, at: 0, position: -1, silentFor: () => 0 }
    // The web server sends files without PHP, so they show neither its cost nor its health.
    if (!work.isFile) work.metered = metered
    return metered
  }

  take(work: MeteredWork, onTurn: (admission: Admission) => void): Slot {
    const { metered } = work
    if (!metered) return this.#slots.take(work, onTurn)
    metered.at = this.#clock.now()
    let isQueued = true
    const slot = this.#slots.take(work, (admission) => {
      isQueued = false
      this.#queued.delete(metered)
      const isFirstTurn = metered.sentAt === undefined
      if (admission === 'granted') this.#start(metered)
      onTurn(admission)
      // One that nobody waits for any more has given its slot back, unsent.
      if (isFirstTurn && this.#running.has(metered)) this.#work.fetches++
    })
    if (isQueued && work.priority < Priority.optional) this.#queued.add(metered)
    return {
      defer: () => slot.defer(),
      park: () => {
        this.#stop(metered)
        slot.park()
      },
      release: (wasDone) => {
        this.#stop(metered)
        slot.release(wasDone)
      },
    }
  }

  addWaiters(key: string, count: number): void {
    this.#slots.addWaiters(key, count)
  }

  slowStart(): void {
    this.#slots.slowStart()
  }

  /** The origin has begun its answer, or with a failure's `reason` has given none. */
  answered(metered: Metered, status: number, reason: string | undefined): void {
    const { purpose, work } = metered
    if (work.isFile && reason !== 'origin-unreachable') return
    const now = this.#clock.now()
    const at = this.#eventTime(now)
    const page = pageNameOf(purpose.request)
    const sentAt = metered.sentAt ?? at
    if (reason === undefined || reason === 'origin-error') {
      this.#signs.heardAt = now
      this.#signs[at - sentAt < SLOW_MS ? 'quickAnswers' : 'slowAnswers']++
    }
    if (reason !== undefined) this.#failed({ at, sentAt, page, reason, status })
    else if (this.#working.size < MAX_WORKING || this.#working.has(page)) this.#working.set(page, at)
    else this.#lastWorking = [page, at]
  }

  /** What the answer to a fetch for everyone has turned out to be. It took `ms`. */
  judged(request: CacheRequest, status: number, unsharedReason: string | undefined, ms: number): void {
    if (isForFile(request)) return
    if (isBypass(unsharedReason)) {
      for (const label of labelsOf({ request, unsharedReason }))
        if (label.cause) this.#charge(label, request, label.kind === 'bypass' ? ms : 0, ms)
    } else if (unsharedReason !== undefined && unsharedReason !== 'origin-error') {
      const at = this.#eventTime(this.#clock.now())
      this.#failed({ at, sentAt: at - ms, page: pageNameOf(request), reason: unsharedReason, status })
    }
  }

  /** Notes how a fetch for everyone turned out, on which the advice for its page depends. */
  built(purpose: Purpose, build: Build, ms: number): void {
    const { request } = purpose
    const label = isForFile(request) ? undefined : ownLabelOf(purpose)
    if (label?.kind === 'page' && this.#isWorthNaming(label, ms))
      this.#charge(label, request, 0, 0, false, buildsOf(build))
  }

  /** The workers that each URL keeps busy now. A shared fetch's URL is whole, and a URL may come twice. */
  busyByUrl(): [url: string, workers: number][] {
    const now = this.#clock.now()
    this.#countUpTo(now)
    return this.#busy.byUrl(now)
  }

  /** What has happened since the last call. */
  read(): Pick<Reading, 'work' | 'signs'> {
    const now = this.#clock.now()
    this.#countUpTo(now)
    const [work, signs] = [this.#work, this.#signs]
    const { oldest } = this.#queued
    work.busyWorkers = this.#busy.total(now)
    signs.readAt = now
    signs.queuedSince = oldest?.at ?? Infinity
    signs.working = this.#lastWorking ? [...this.#working, this.#lastWorking] : [...this.#working]
    signs.unanswered = [...this.#running].map(({ silentFor, purpose, work: { priority } }) => ({
      since: now - silentFor(),
      page: pageNameOf(purpose.request),
      call: callOf(purpose),
      isOrder: priority === Priority.order,
    }))
    this.#working = new Map()
    this.#lastWorking = undefined
    this.#work = noWork()
    this.#signs = noSigns()
    return { work, signs }
  }

  /** A little later each time, so that events of one millisecond keep their order. */
  #eventTime(now: number): number {
    this.#lastEventAt = Math.max(now, this.#lastEventAt + 0.001)
    return this.#lastEventAt
  }

  #failed(failure: OriginFailure): void {
    this.#work.failures++
    if (this.#signs.failures.push(failure) > MAX_FAILURES) this.#signs.failures.shift()
  }

  #start(metered: Metered): void {
    const now = this.#clock.now()
    metered.at = now
    metered.sentAt = this.#eventTime(now)
    metered.silentFor = () => this.#clock.now() - now
    this.#signs.askedAt = now
    this.#running.add(metered)
  }

  #stop(metered: Metered): void {
    this.#queued.delete(metered)
    if (this.#running.delete(metered)) this.#endSpan(metered, this.#clock.now())
    if (this.#uncounted.length >= COUNTED_TOGETHER) this.#countSpans()
  }

  #endSpan(metered: Metered, until: number): void {
    this.#uncounted.push({ purpose: metered.purpose, isFirst: !metered.isCounted, since: metered.at, until })
    metered.isCounted = true
    metered.at = until
  }

  #countUpTo(now: number): void {
    for (const metered of this.#running) this.#endSpan(metered, now)
    this.#countSpans()
  }

  #countSpans(): void {
    for (const span of this.#uncounted) this.#count(span)
    this.#uncounted = []
  }

  #count({ purpose, isFirst, since, until }: Span): void {
    const { request, unsharedReason } = purpose
    const ms = until - since
    const { url } = request
    this.#busy.add(unsharedReason ? withoutValues(url) : url, since, until)
    this.#work.phpMs += ms
    for (const label of labelsOf(purpose))
      if (this.#isWorthNaming(label, ms)) this.#charge(label, request, ms, unsharedReason ? ms : 0, isFirst)
  }

  #isWorthNaming({ kind, name }: CostLabel, ms: number): boolean {
    const { costs, phpMs, fetches } = this.#work
    return kind !== 'page' || costs.size < FLOOD_OF_NAMES || ms * fetches > phpMs * DEAR || costs.has(name)
  }

  #charge(
    { kind, name, cause }: CostLabel,
    request: CacheRequest,
    ms: number,
    unsharedMs: number,
    isNew = kind === 'bypass',
    builds?: Builds,
  ): void {
    const queryMs = request.key.target.includes('?') ? ms : 0
    addCost(this.#work.costs, { kind, name, ms, requests: Number(isNew), queryMs, unsharedMs, cause, builds })
  }
}

import { LRUCache } from 'lru-cache'
import { type Listed, Roster } from '../herd/roster.js'
import { detached } from '../memo.js'
import { perSecondNow, STEP_MS, stepStart } from '../monitor/window.js'
import { urlOf } from '../policy/key.js'
import type { Page } from './page.js'
import { inSlices } from './slices.js'

export interface PageRow {
  /** For a page that is not shared, parameter values are left out. */
  url: string
  /** Requests a second, over about the last minute. */
  requestRate: number
  /** The same over the last few seconds. */
  requestRateNow: number
  /** The PHP workers that it has kept busy over those seconds. */
  busyWorkers: number
  /** The share of the minute's requests that waited for the origin, from 0 to 1. */
  missRate: number
  /** Requests a second that reached the origin, refreshes included. */
  fetchRate: number
  rebuildSeconds: number
  /** requestRate × rebuildSeconds: the PHP workers that this page would occupy with no cache. */
  score: number
  /** Whether an answer for this URL could be shared. Only such a URL is safe to warm. */
  shared: boolean
  /** Why the last request that was not shared was not. */
  reason?: string
  /** Seconds of freshness left, negative once stale; null when nothing is stored. */
  secondsLeft: number | null
}

/** Counts fade with this time constant, so a count over it is a rate. */
const MEMORY_MS = 60_000
const ENTRY_BYTES = 336
const FULL_SHARE = 0.9

/** How much one URL is asked for, and what it costs to build. */
export class Demand implements Listed {
  /** The requests in the step of `fadedAt`, and in the one before. */
  thisStep = 0
  previousStep = 0
  // These have no initialiser, or V8 would keep even a zero in an object of its own once any of them has had a fraction.
  /** The requests before `thisStep`. */
  earlier: number
  misses: number
  fetches: number
  rebuildMs: number
  shared = false
  reason: string | undefined
  fadedAt: number
  position = -1

  constructor(
    readonly url: string,
    now: number,
  ) {
    this.earlier = this.misses = this.fetches = this.rebuildMs = 0
    this.fadedAt = now
  }

  get requests(): number {
    return this.earlier + this.thisStep
  }

  /** Whether the ranking has dropped it. Hits renew its place only now and then, so that may be a mistake. */
  get isForgotten(): boolean {
    return this.position < 0
  }

  /** What the counts must be multiplied by to be true at `now`. */
  fading(now: number): number {
    return Math.exp(Math.min(0, this.fadedAt - now) / MEMORY_MS)
  }

  rate(now: number): number {
    return (this.requests * this.fading(now) * 1000) / MEMORY_MS
  }

  /** The requests in the step of `now`, and in the one before. */
  steps(now: number): [current: number, previous: number] {
    const ago = stepStart(now) - stepStart(this.fadedAt)
    if (ago <= 0) return [this.thisStep, this.previousStep]
    return [0, ago === STEP_MS ? this.thisStep : 0]
  }

  row(now: number): PageRow {
    const [current, previous] = this.steps(now)
    return {
      url: this.url,
      requestRate: this.rate(now),
      requestRateNow: perSecondNow(current + previous, now),
      busyWorkers: 0,
      missRate: this.requests > 0 ? this.misses / this.requests : 0,
      fetchRate: (this.fetches * this.fading(now) * 1000) / MEMORY_MS,
      rebuildSeconds: this.rebuildMs / 1000,
      score: this.score(now),
      shared: this.shared,
      reason: this.reason,
      secondsLeft: null,
    }
  }

  score(now: number): number {
    return (this.rate(now) * this.rebuildMs) / 1000
  }

  measure(tookMs: number): void {
    this.rebuildMs = this.rebuildMs === 0 ? Math.max(tookMs, 1) : (this.rebuildMs * 3 + tookMs) / 4
  }
}

/** The demand for each URL, in bounded memory: the URL asked for least recently is forgotten first. */
export class Ranking {
  readonly #demands: LRUCache<string, Demand>
  /** The same, in a form that can be walked while it changes. */
  readonly #all = new Roster<Demand>()

  constructor(maxBytes: number) {
    this.#demands = new LRUCache({
      maxSize: Math.ceil(maxBytes),
      sizeCalculation: ({ url }) => ENTRY_BYTES + url.length,
      onInsert: (demand) => this.#all.add(demand),
      dispose: (demand) => this.#all.delete(demand),
    })
  }

  peek(url: string): Demand | undefined {
    return this.#demands.peek(url)
  }

  of(url: string, now: number): Demand {
    const known = this.#demands.get(url)
    if (known) return known
    const demand = new Demand(detached(url), now)
    this.#demands.set(demand.url, demand)
    return demand
  }

  get isFull(): boolean {
    return this.#demands.calculatedSize > this.#demands.maxSize * FULL_SHARE
  }

  ofPage({ key, buildMs }: Page, now: number): Demand {
    return this.ofShared(urlOf(key), buildMs, now)
  }

  /** For a page that this process may not have built itself. */
  ofShared(url: string, buildMs: number, now: number): Demand {
    const demand = this.of(url, now)
    demand.shared = true
    if (demand.rebuildMs === 0) demand.measure(buildMs)
    return demand
  }

  /** Counts a request. A caller that keeps the result is spared nearly every lookup. */
  count(demand: Demand, now: number, missed: boolean): Demand {
    const current = this.faded(demand, now)
    current.thisStep++
    if (missed) current.misses++
    return current
  }

  /** Counts an answer from the origin. A quick error says nothing of what the page costs. */
  fetched(url: string, now: number, tookMs: number, failed: boolean): Demand {
    const demand = this.faded(this.of(url, now), now)
    demand.fetches++
    if (!failed || tookMs > demand.rebuildMs) demand.measure(tookMs)
    return demand
  }

  /** The demand to add to at `now`. It is another one if this one has been forgotten and its URL asked for since. */
  faded(demand: Demand, now: number): Demand {
    if (demand.fadedAt >= stepStart(now) && !demand.isForgotten) return demand
    const known = this.#demands.get(demand.url)
    if (!known) this.#demands.set(demand.url, demand)
    const current = known ?? demand
    const fading = current.fading(now)
    const [thisStep, previousStep] = current.steps(now)
    current.earlier = current.requests * fading - thisStep
    current.thisStep = thisStep
    current.previousStep = previousStep
    current.misses *= fading
    current.fetches *= fading
    current.fadedAt = now
    return current
  }

  async top(limit: number, now: number): Promise<PageRow[]> {
    let best: { demand: Demand; score: number }[] = []
    let least = -1
    const cut = () => {
      best = best.sort((a, b) => b.score - a.score).slice(0, limit)
      least = best[limit - 1]?.score ?? -1
    }
    await inSlices(this.#all, (demand) => {
      const score = demand.score(now)
      if (score > least && best.push({ demand, score }) >= limit * 2) cut()
    })
    cut()
    return best.map(({ demand }) => demand.row(now))
  }

  /** The URLs that have been asked for lately. */
  get all(): Iterable<Demand> {
    return this.#all
  }

  /** Takes up the demand in rows saved earlier. */
  restore(rows: PageRow[], now: number): void {
    for (const row of rows.toReversed()) {
      const demand = this.of(row.url, now)
      demand.earlier = (row.requestRate * MEMORY_MS) / 1000
      demand.thisStep = 0
      demand.misses = demand.requests * row.missRate
      demand.rebuildMs = row.rebuildSeconds * 1000
      demand.shared = row.shared
      demand.reason = row.reason
    }
  }
}

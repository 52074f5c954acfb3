import { urlOf } from '../policy/request.js'
import type { Page } from '../store/page.js'
import type { Context } from './context.js'
import { refresh } from './page-job.js'

/** About three requests in the last minute. */
const IN_DEMAND_PER_SECOND = 0.04

/** Rebuilds softly purged pages that are in demand, costliest first (rule 18). */
export class PurgeRefresher {
  readonly #context: Context
  readonly #purged = new Set<Page>()
  /** Costliest last. */
  #line: { page: WeakRef<Page>; score: number }[] = []
  #running = 0

  constructor(context: Context) {
    this.#context = context
    context.store.watch({
      retired: (page) => {
        if (page.checked) this.#purged.add(page)
        else this.#purged.delete(page)
      },
    })
  }

  /** Call when a purge has reached every page, so that the order is over all of them. */
  start(): void {
    const { ranking, clock, config } = this.#context
    const now = clock.now()
    const before = this.#line.length
    for (const page of this.#purged) {
      const demand = page.demand ?? ranking.peek(urlOf(page.record))
      if (demand && demand.rate(now) >= IN_DEMAND_PER_SECOND)
        this.#line.push({ page: new WeakRef(page), score: demand.score(now) })
    }
    this.#purged.clear()
    if (this.#line.length > before) this.#line.sort((a, b) => a.score - b.score)
    // No more at once than the origin takes, so that the queue keeps its room for visitors.
    while (this.#running < config.origin.maxConcurrent && this.#line.length > 0) this.#work()
  }

  stop(): void {
    this.#line = []
  }

  async #work(): Promise<void> {
    this.#running++
    for (let next = this.#line.pop(); next; next = this.#line.pop()) {
      const page = next.page.deref()
      if (page?.checked) await refresh(this.#context, page)
    }
    this.#running--
  }
}

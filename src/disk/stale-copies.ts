import type { Partition } from './ledger.js'

/** For one site. A miss looks in each, so beyond this many the oldest ends early. */
const MAX_GRACES = 32

/** What one soft purge has taken from one site. */
export interface Grace {
  readonly site: string
  /** Unset until it has found a page. */
  partition: number | undefined
  readonly purgedAt: number
}

/**
 * Softly purged pages, while they may cover their own refresh (rule 18). They are in dropped partitions, which only
 * this process knows to spare, so after a crash or a restart they are as good as removed.
 */
export class StaleCopies {
  readonly #onEnd: () => void
  /** Oldest first. */
  readonly #timers = new Map<Grace, NodeJS.Timeout>()

  /** `onEnd` is called when there may be a partition to clear. */
  constructor(onEnd: () => void) {
    this.#onEnd = onEnd
  }

  /** Newest first. */
  of(name: string): Grace[] {
    return [...this.#timers.keys()].filter(({ site }) => site === name).reverse()
  }

  spares({ id }: Partition): boolean {
    for (const { partition } of this.#timers.keys()) if (partition === id) return true
    return false
  }

  begin(grace: Grace, ms: number): void {
    this.#timers.set(
      grace,
      setTimeout(() => this.end((each) => each === grace), ms),
    )
    const oldest = this.of(grace.site)[MAX_GRACES]
    if (oldest) this.end((each) => each === oldest)
  }

  end(isChosen: (grace: Grace) => boolean): void {
    for (const [grace, timer] of this.#timers) {
      if (!isChosen(grace)) continue
      clearTimeout(timer)
      this.#timers.delete(grace)
    }
    this.#onEnd()
  }
}

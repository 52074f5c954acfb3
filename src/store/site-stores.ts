import type { Purge } from '../herd/purge.js'
import { type Hosted, HostTable, hostnameIn } from '../policy/host-table.js'
import { Holds } from './holds.js'
import { MemoryPool } from './memory-pool.js'
import { MemoryStore } from './memory-store.js'
import type { StorePolicy } from './page.js'
import type { StoreWatcher } from './store.js'

export interface StoreSettings extends Hosted {
  readonly policy: StorePolicy
  /** What tells this site's saved pages from those of another that once had its hosts. */
  readonly origins: string[]
}

export type SiteStore = StoreSettings & { readonly store: MemoryStore }

const EVERYTHING: Purge = { hard: true, all: true }

/**
 * Slow readers may hold this much of what is not in the store, or twice the pool. Only small bodies, which are never
 * refused, can add up to that. With less, a burst of healthy HTTP/2 clients could reach it.
 */
const LEAST_HELD_BYTES = 256 * 2 ** 20

/** A store for each site, in one pool of memory. */
export class SiteStores {
  readonly #pool: MemoryPool
  readonly #watchers: StoreWatcher[] = []
  #table = new HostTable<SiteStore>([])

  /** `onBreakOff` hears of slow readers who have been broken off for lack of memory. */
  constructor(onBreakOff: (readers: number) => void = () => {}) {
    this.#pool = new MemoryPool(new Holds(onBreakOff))
  }

  get all(): readonly SiteStore[] {
    return this.#table.all
  }

  get bytes(): number {
    return this.#pool.bytes
  }

  named(name: string): MemoryStore | undefined {
    return this.#table.named(name)?.store
  }

  /** `address` may be just a host name. */
  at(address: string): SiteStore | undefined {
    return this.#table.find(hostnameIn(address))
  }

  /** Watches every store, those of later sites too. */
  watch(watcher: StoreWatcher): void {
    this.#watchers.push(watcher)
    for (const { store } of this.all) store.watch(watcher)
  }

  follow(sites: readonly StoreSettings[], maxBytes: number, now: number): void {
    const before = this.#table
    this.#table = new HostTable(
      sites.map((site) => ({ ...site, store: before.named(site.name)?.store ?? this.#open(site) })),
    )
    for (const site of before.all) {
      const { store } = site
      const next = this.#table.named(site.name)
      if (!this.#table.keepsPages(site, before)) store.purge(EVERYTHING, now)
      if (next) store.reconfigure(next.policy)
      else this.#pool.members.delete(store)
    }
    this.resize(maxBytes)
  }

  resize(maxBytes: number, largestBody = 0, newPagesUpTo = Infinity): void {
    this.#pool.newPagesUpTo = newPagesUpTo
    this.#pool.maxBytes = maxBytes
    this.#pool.largestBody = largestBody
    this.#pool.holds.maxBytes = Math.max(LEAST_HELD_BYTES, 2 * Math.max(maxBytes, largestBody))
    this.#pool.trim()
  }

  async purge(purge: Purge, now: number): Promise<number> {
    const counts = await Promise.all(
      this.#table.concernedBy(purge).map(({ store }) => store.purge(purge, now)),
    )
    return counts.reduce((sum, count) => sum + count, 0)
  }

  #open({ policy }: StoreSettings): MemoryStore {
    const store: MemoryStore = new MemoryStore(
      policy,
      this.#pool,
      (address) => this.at(address)?.store === store,
    )
    for (const watcher of this.#watchers) store.watch(watcher)
    return store
  }
}

import { LRUCache } from 'lru-cache'
import { covers, type Purge, PurgeLog, withoutQuery } from '../herd/purge.js'
import { Roster } from '../herd/roster.js'
import type { MemoryPool, PoolMember } from './memory-pool.js'
import type { Page, StorePolicy } from './page.js'
import { PageIndex } from './page-index.js'
import { inSlices } from './slices.js'
import { type Held, QUERIED_SHARE, type Store, type StoreUsage, type StoreWatcher } from './store.js'
import { withVariant } from './variants.js'

/** Pages that were asked for again may fill this share, so that new ones always find room. */
const PROVEN_SHARE = 0.8
/** Such a page is proven if it has had this many requests in about a minute when its turn to go comes. */
const PROVING_REQUESTS = 4

/** How many pages in use one eviction may pass over. That takes about a millisecond. */
const MAX_SPARED = 1000

/** A purge that covers more pages than this would hold up hits, so it is applied in slices. */
const MAX_PURGED_AT_ONCE = 2000

/** Slow readers of large files must not keep ordinary pages out of the store. */
const ALWAYS_ROOM_BYTES = 2 ** 20

const NONE: readonly Page[] = []

type Segment = LRUCache<string, readonly Page[]>

/** The segments share one budget, which the pool enforces. */
const newSegment = (): Segment =>
  new LRUCache({
    maxSize: Number.MAX_SAFE_INTEGER,
    sizeCalculation: (pages) => pages.reduce((sum, page) => sum + page.bytes, 0),
  })

/**
 * Pages by address, bounded by bytes. An address is on trial until it is asked for again, and those on trial
 * are evicted first, so a crawler cannot push out a hot page.
 *
 * A wide purge or a reload is in force at once: a page is brought up to date whenever it is looked at.
 */
export class MemoryStore implements Store, PoolMember {
  readonly #onTrial = newSegment()
  readonly #proven = newSegment()
  readonly #queried = newSegment()
  readonly #pages = new Roster<Page>()
  /** Pages with a query, by their address without it. */
  readonly #byPath = new PageIndex()
  readonly #byTag = new PageIndex()
  readonly #watchers: StoreWatcher[] = []
  readonly #widePurges = new PurgeLog()
  readonly #covered = new WeakMap<Purge, number>()
  #sweeping: Promise<void> = Promise.resolve()
  #sweptTo = 0
  #namedSinceSweep = 0
  #inFlight = 0
  #evictions = 0
  #policy: StorePolicy
  readonly #pool: MemoryPool

  /** `owns` says whether an address is still its site's, which a reload can change while a page is fetched. */
  constructor(
    policy: StorePolicy,
    pool: MemoryPool,
    private readonly owns: (address: string) => boolean,
  ) {
    this.#policy = policy
    this.#pool = pool
    pool.members.add(this)
  }

  get policy(): StorePolicy {
    return this.#policy
  }

  get usage(): StoreUsage {
    const bytes = this.pageBytes + this.#inFlight
    return { pages: this.#pages.size, bytes, maxBytes: this.maxBytes, evictions: this.#evictions }
  }

  get maxBytes(): number {
    return this.#pool.maxBytes
  }

  get pages(): Iterable<Page> {
    return this.#pages
  }

  get isFull(): boolean {
    return this.#pool.isFull
  }

  get leavesNewPages(): boolean {
    return this.#pool.bytes >= this.#pool.newPagesUpTo
  }

  watch(watcher: StoreWatcher): void {
    this.#watchers.push(watcher)
  }

  reconfigure(policy: StorePolicy): void {
    this.#policy = policy
    for (const watcher of this.#watchers) watcher.invalidated?.()
  }

  get(address: string): readonly Page[] {
    return this.#upToDate(this.#proven.get(address) ?? this.#getUnproven(address))
  }

  peek(address: string): readonly Page[] {
    return this.#upToDate(this.#at(address))
  }

  put(page: Page): boolean {
    const variants = this.owns(page.address) && withVariant(this.peek(page.address), page)
    if (!variants) return false
    page.checked = this.#widePurges.end
    this.#remember(page)
    for (const displaced of variants.displaced) this.#forget(displaced)
    this.#set(page.address, variants.pages)
    for (const watcher of this.#watchers) watcher.added?.(page)
    if (this.#proven.has(page.address)) this.#tellReused(page)
    // A worker's room can be smaller than a page, which must not take all the others with it.
    if (page.bytes > this.#pool.maxBytes) this.remove(page)
    this.#pool.trim()
    return true
  }

  remove(page: Page): void {
    if (!page.checked) return
    this.#forget(page)
    this.#set(
      page.address,
      this.#at(page.address).filter((other) => other !== page),
    )
  }

  changed(page: Page): void {
    if (!page.checked) return
    this.#set(page.address, [...this.#at(page.address)])
    for (const watcher of this.#watchers) watcher.changed?.(page)
    this.#pool.trim()
  }

  hasRoom(size: number, more: number): boolean {
    return size <= ALWAYS_ROOM_BYTES || more <= this.#pool.spare
  }

  reserve(bytes: number): void {
    this.#countInFlight(bytes)
    if (bytes > 0) this.#pool.trim()
  }

  hold(page: Held, breakOff: () => void): () => void {
    return this.#pool.holds.add(page, breakOff, this.#countInFlight)
  }

  async purge(purge: Purge, now: number): Promise<number> {
    const named = this.#namedBy(purge)
    if (named && named.length <= MAX_PURGED_AT_ONCE)
      for (const page of new Set(named)) this.#apply(purge, page, now)
    else {
      this.#widePurges.add(purge, now)
      for (const watcher of this.#watchers) watcher.invalidated?.()
      this.#namedSinceSweep += named?.length ?? 0
      // The other pages keep the purge in memory until they are looked at. A sweep is due when it at most doubles the work.
      if (named && this.#namedSinceSweep < this.#pages.size)
        await inSlices(named, (page) => this.#catchUp(page))
      else await this.#sweepInTurn()
    }
    return this.#covered.get(purge) ?? 0
  }

  /** The pages that a purge may cover, some perhaps twice. Undefined if no index knows them. */
  #namedBy({ all, prefixes = [], tags = [], addresses = [], anyQuery }: Purge): Page[] | undefined {
    if (all || prefixes.length > 0 || addresses.some((address) => address[0] === '/')) return undefined
    const tagged = tags.reduce((sum, tag) => sum + this.#byTag.count(tag), 0)
    // A sweep then costs about as much, and needs no list.
    if (tagged > Math.max(MAX_PURGED_AT_ONCE, this.#pages.size / 2)) return undefined
    const named = addresses.flatMap((address) => this.#at(address))
    for (const path of anyQuery ? addresses : []) this.#byPath.addTo(named, path)
    for (const tag of tags) this.#byTag.addTo(named, tag)
    return named
  }

  #getUnproven(address: string): readonly Page[] {
    const onTrial = this.#onTrial.peek(address)
    if (onTrial) {
      this.#onTrial.delete(address)
      this.#proven.set(address, onTrial)
    }
    const pages = onTrial ?? this.#queried.get(address) ?? NONE
    for (const page of pages) this.#tellReused(page)
    return pages
  }

  #tellReused(page: Page): void {
    for (const watcher of this.#watchers) watcher.reused?.(page)
  }

  #sweepInTurn(): Promise<void> {
    const { index } = this.#widePurges.end
    this.#namedSinceSweep = 0
    this.#sweeping = this.#sweeping.then(() => (this.#sweptTo < index ? this.#sweep() : undefined))
    return this.#sweeping
  }

  async #sweep(): Promise<void> {
    const { index } = this.#widePurges.end
    // Pages stored from here on are already up to date.
    await inSlices(this.#pages, (page) => this.#catchUp(page))
    this.#sweptTo = index
  }

  #upToDate(pages: readonly Page[]): readonly Page[] {
    let changed = false
    for (const page of pages) {
      if (page.checked === this.#widePurges.end && page.policy === this.#policy) continue
      changed = true
      this.#catchUp(page)
      if (page.checked && page.policy !== this.#policy && !page.rejudge(this.#policy)) this.remove(page)
    }
    return changed ? pages.filter((page) => page.checked) : pages
  }

  #catchUp(page: Page): void {
    while (page.checked?.next) {
      const { next } = page.checked
      page.checked = next
      this.#apply(next.purge, page, next.at)
    }
  }

  #apply(purge: Purge, page: Page, at: number): void {
    if (!covers(purge, page)) return
    this.#covered.set(purge, (this.#covered.get(purge) ?? 0) + 1)
    if (purge.hard) this.remove(page)
    else {
      page.purgeSoftly(at)
      for (const watcher of this.#watchers) watcher.retired?.(page)
    }
  }

  #at(address: string): readonly Page[] {
    return this.#proven.peek(address) ?? this.#onTrial.peek(address) ?? this.#queried.peek(address) ?? NONE
  }

  #segmentOf(address: string, pages: readonly Page[]): Segment {
    if (this.#proven.has(address)) return this.#proven
    if (!address.includes('?') || this.#onTrial.has(address)) return this.#onTrial
    return this.#queried.has(address) || !pages[0]?.isStatic ? this.#queried : this.#onTrial
  }

  #set(address: string, pages: readonly Page[]): void {
    const segment = this.#segmentOf(address, pages)
    if (pages.length > 0) segment.set(address, pages)
    else segment.delete(address)
  }

  readonly #countInFlight = (bytes: number): void => {
    this.#inFlight += bytes
    this.#pool.inFlight += bytes
  }

  #remember(page: Page): void {
    this.#pages.add(page)
    if (page.address.includes('?')) this.#byPath.add(withoutQuery(page.address), page)
    for (const tag of page.tags) this.#byTag.add(tag, page)
  }

  #forget(page: Page): void {
    this.#pool.holds.noteUnstored(page)
    page.checked = undefined
    this.#pages.delete(page)
    if (page.address.includes('?')) this.#byPath.delete(withoutQuery(page.address), page)
    for (const tag of page.tags) this.#byTag.delete(tag, page)
    for (const watcher of this.#watchers) watcher.retired?.(page)
  }

  get pageBytes(): number {
    return this.#onTrial.calculatedSize + this.#proven.calculatedSize + this.#queried.calculatedSize
  }

  /** Hits through shortcuts do not call `get`, so the oldest may be in use. Returns whether it now is not. */
  #spareUsed(): boolean {
    for (let spared = 0; spared < MAX_SPARED; spared++) {
      const [oldest] = this.#proven.rentries() as Iterable<[string, Page[]]>
      const isUsed = (page: Page) => this.#watchers.some((watcher) => watcher.takeUse?.(page))
      if (!oldest?.[1].filter(isUsed).length) return true
      this.#proven.get(oldest[0])
    }
    return false
  }

  #popQueried(): readonly Page[] | undefined {
    const pages = this.#queried.pop()
    if (!pages?.some(({ demand }) => (demand?.requests ?? 0) >= PROVING_REQUESTS)) return pages
    this.#proven.set((pages[0] as Page).address, pages)
    return NONE
  }

  /** The newest page is never the one to go, or a large one could not be stored at all. */
  #popLeastUseful(): readonly Page[] | undefined {
    if (this.#queried.size > 1 && this.#queried.calculatedSize > this.pageBytes * QUERIED_SHARE)
      return this.#popQueried()
    const onlyNewest = this.#onTrial.size <= 1
    const crowded = onlyNewest || this.#proven.calculatedSize > this.pageBytes * PROVEN_SHARE
    const fromProven = crowded && (this.#spareUsed() || onlyNewest)
    return (fromProven ? this.#proven.pop() : undefined) ?? this.#onTrial.pop() ?? this.#queried.pop()
  }

  evictOne(): void {
    const evicted = this.#popLeastUseful() ?? NONE
    for (const page of evicted) this.#forget(page)
    this.#evictions += evicted.length
  }
}

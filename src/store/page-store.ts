import { LRUCache } from 'lru-cache'
import { covers, type Purge, PurgeLog } from '../herd/purge.js'
import type { Page, Terms } from './page.js'
import { inSlices } from './slices.js'

interface StoreWatcher {
  added?(page: Page): void
  /** The page has left the store, or a soft purge has ended its freshness. */
  retired?(page: Page): void
  /** The page has gained a coding. */
  recoded?(page: Page): void
  /** Any page may turn out to be purged, or to have another lifetime, when it is next looked at. */
  doubted?(): void
}

/** Copies of one URL, over all schemes, ports, cookies and Vary. */
const MAX_VARIANTS = 64
/** Pages that were asked for again may fill this share, so that new ones always find room. */
const PROVEN_SHARE = 0.8
/** Bodies on their way in or out may fill this share. */
const IN_FLIGHT_SHARE = 0.5

/** For one eviction, which then takes about a millisecond. Beyond it a page in use goes, if no other can. */
const MAX_SPARED = 1000

const NONE: readonly Page[] = []

type Segment = LRUCache<string, readonly Page[]>

/** The two segments share one budget, which #trim enforces. */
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
export class PageStore {
  readonly #onTrial = newSegment()
  readonly #proven = newSegment()
  readonly #pages = new Set<Page>()
  readonly #watchers: StoreWatcher[] = []
  readonly #widePurges = new PurgeLog()
  readonly #covered = new WeakMap<Purge, number>()
  readonly #held = new Map<Page, { readers: number; bytes: number }>()
  #sweeping: Promise<void> = Promise.resolve()
  #sweptTo = 0
  #inFlight = 0
  #terms: Terms
  #maxBytes: number

  constructor(terms: Terms, maxBytes: number) {
    this.#terms = terms
    this.#maxBytes = maxBytes
  }

  get terms(): Terms {
    return this.#terms
  }

  get usage(): { pages: number; bytes: number; maxBytes: number } {
    return { pages: this.#pages.size, bytes: this.#bytes(), maxBytes: this.#maxBytes }
  }

  /** How many more bytes of bodies on their way in or out there is room for. */
  get spare(): number {
    return this.#maxBytes * IN_FLIGHT_SHARE - this.#inFlight
  }

  /** Resolves once every purge so far has reached every page. */
  get swept(): Promise<void> {
    return this.#sweeping
  }

  watch(watcher: StoreWatcher): void {
    this.#watchers.push(watcher)
  }

  reconfigure(terms: Terms, maxBytes: number): void {
    this.#terms = terms
    this.#maxBytes = maxBytes
    for (const watcher of this.#watchers) watcher.doubted?.()
    this.#trim()
  }

  /** The pages at an address, for a visitor: this counts as a use. */
  get(address: string): readonly Page[] {
    let pages = this.#proven.get(address)
    if (!pages) {
      pages = this.#onTrial.peek(address)
      if (!pages) return NONE
      this.#onTrial.delete(address)
      this.#proven.set(address, pages)
    }
    return this.#upToDate(pages)
  }

  peek(address: string): readonly Page[] {
    return this.#upToDate(this.#at(address))
  }

  /** Marks a variant as the last of its address to be evicted. */
  touch(page: Page): void {
    const pages = this.#at(page.address) as Page[]
    const at = pages.indexOf(page)
    if (at > 0) pages.unshift(...pages.splice(at, 1))
  }

  /** False if a page from a later fetch is there already (rule 9). */
  put(page: Page): boolean {
    const present = this.peek(page.address)
    // Variants chosen by an earlier Vary would hide those of the new one.
    const isRival = (other: Page) =>
      other.isFor(page.record) &&
      (other.record.varySignature === page.record.varySignature ||
        other.varyNames.join() !== page.varyNames.join())
    const rivals = present.filter(isRival)
    if (rivals.some((rival) => rival.id === page.id || rival.sentAt > page.sentAt)) return false
    const others = present.filter((other) => !rivals.includes(other))
    page.checked = this.#widePurges.end
    page.demand ??= rivals[0]?.demand
    this.#pages.add(page)
    for (const displaced of [...rivals, ...others.splice(MAX_VARIANTS - 1)]) this.#forget(displaced)
    this.#set(page.address, [page, ...others])
    for (const watcher of this.#watchers) watcher.added?.(page)
    this.#trim()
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

  /** Call after a stored page has gained a coding. */
  recoded(page: Page): void {
    if (!page.checked) return
    this.#set(page.address, [...this.#at(page.address)])
    for (const watcher of this.#watchers) watcher.recoded?.(page)
    this.#trim()
  }

  /** Makes room for a body that is arriving, or with a negative number gives it back. */
  reserve(bytes: number): void {
    this.#inFlight += bytes
    this.#trim()
  }

  /** Keeps counting a page that leaves the store while it is being sent. Call the result when it has been. */
  hold(page: Page): () => void {
    const hold = this.#held.get(page) ?? { readers: 0, bytes: 0 }
    this.#held.set(page, hold)
    hold.readers++
    if (!page.checked) this.#countHeld(page)
    return () => {
      if (--hold.readers > 0) return
      this.#held.delete(page)
      this.#inFlight -= hold.bytes
    }
  }

  /** In force on return. Resolves with the number of pages covered, once each has been dealt with. */
  async purge(purge: Purge, now: number): Promise<number> {
    const { all, prefixes = [], tags = [], addresses = [] } = purge
    if (all || prefixes.length > 0 || tags.length > 0 || addresses.some((address) => address[0] === '/')) {
      this.#widePurges.add(purge, now)
      for (const watcher of this.#watchers) watcher.doubted?.()
      const { index } = this.#widePurges.end
      this.#sweeping = this.#sweeping.then(() => (this.#sweptTo < index ? this.#sweep() : undefined))
      await this.#sweeping
    } else {
      for (const address of addresses) for (const page of this.#at(address)) this.#apply(purge, page, now)
    }
    return this.#covered.get(purge) ?? 0
  }

  async #sweep(): Promise<void> {
    const { index } = this.#widePurges.end
    // Pages stored from here on come last in the set, and are already up to date.
    await inSlices(this.#pages, (page) => this.#catchUp(page))
    this.#sweptTo = index
  }

  #upToDate(pages: readonly Page[]): readonly Page[] {
    let changed = false
    for (const page of pages) {
      if (page.checked === this.#widePurges.end && page.terms === this.#terms) continue
      changed = true
      this.#catchUp(page)
      if (page.checked && page.terms !== this.#terms && !page.rejudge(this.#terms)) this.remove(page)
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
    return this.#proven.peek(address) ?? this.#onTrial.peek(address) ?? NONE
  }

  #set(address: string, pages: readonly Page[]): void {
    const segment = this.#proven.has(address) ? this.#proven : this.#onTrial
    if (pages.length > 0) segment.set(address, pages)
    else segment.delete(address)
  }

  #countHeld(page: Page): void {
    const hold = this.#held.get(page)
    if (!hold || hold.bytes > 0) return
    hold.bytes = page.bytes
    this.#inFlight += hold.bytes
  }

  #forget(page: Page): void {
    this.#countHeld(page)
    page.checked = undefined
    this.#pages.delete(page)
    for (const watcher of this.#watchers) watcher.retired?.(page)
  }

  #bytes(): number {
    return this.#onTrial.calculatedSize + this.#proven.calculatedSize + this.#inFlight
  }

  /** Moves the oldest pages to the front if they were in use without `get` being called. False if it found no other. */
  #spareUsed(): boolean {
    for (let spared = 0; spared < MAX_SPARED; spared++) {
      const [oldest] = this.#proven.rentries() as Iterable<[string, Page[]]>
      if (!oldest?.[1].filter((page) => page.takeUse()).length) return true
      this.#proven.get(oldest[0])
    }
    return false
  }

  #trim(): void {
    // Bodies in flight beyond their share take nothing more from the pages.
    while (this.#bytes() + Math.min(0, this.spare) > this.#maxBytes && this.#pages.size > 0) {
      // The newest page is never the one to go, or a large one could not be stored at all.
      const onlyNewest = this.#onTrial.size <= 1
      const crowded = onlyNewest || this.#proven.calculatedSize > this.#maxBytes * PROVEN_SHARE
      const fromProven = crowded && (this.#spareUsed() || onlyNewest)
      const evicted = (fromProven ? this.#proven.pop() : undefined) ?? this.#onTrial.pop() ?? NONE
      for (const page of evicted) this.#forget(page)
    }
  }
}

import type { Purge } from '../herd/purge.js'
import type { Page, StorePolicy } from './page.js'

/** Pages with a query, of which a crawler can make any number, go first while they fill more than this share. */
export const QUERIED_SHARE = 0.1

export interface StoreWatcher {
  added?(page: Page): void
  /** Its address has been asked for again. Said at least the first time. */
  reused?(page: Page): void
  /** The page has left the store, or a soft purge has ended its freshness. */
  retired?(page: Page): void
  /** The page may now be served in another coding, or may not be for every visitor. */
  changed?(page: Page): void
  /** Any page may turn out to be purged, or to have another lifetime, when it is next looked at. */
  invalidated?(): void
  /** Whether the watcher has served the page without asking the store, since this was last called. */
  takeUse?(page: Page): boolean
}

/** A page, a copy of a lent one's bytes, or a body as it arrived. */
export type Held = Pick<Page, 'bytes'> & Partial<Pick<Page, 'checked'>>

export interface StoreUsage {
  pages: number
  bytes: number
  maxBytes: number
  /** Pages that have left to make room, since the start. */
  evictions: number
}

/**
 * The pages that a process can serve without waiting. They need not be all that is stored: a miss claims its key
 * from the hub, which first asks its BackingStore.
 */
export interface Store {
  readonly policy: StorePolicy
  readonly usage: StoreUsage
  /** For all sites together. */
  readonly maxBytes: number
  readonly pages: Iterable<Page>
  /** Whether new pages have to displace others. */
  readonly isFull: boolean
  /** Whether a page that has just been built is better left to the primary, until somebody asks for it again. */
  readonly leavesNewPages: boolean
  /** The pages at an address, for a visitor: this counts as a use. */
  get(address: string): readonly Page[]
  peek(address: string): readonly Page[]
  /** False if a page from a later fetch is there already (rule 9), or if its host is no longer this site's. */
  put(page: Page): boolean
  remove(page: Page): void
  /** Tells the watchers, and counts the page's bytes again. */
  changed(page: Page): void
  /** In force on return. Resolves with the number of pages covered, once each has been dealt with. */
  purge(purge: Purge, now: number): Promise<number>
  /** Whether a body may be taken in that comes to `size` with these `more` bytes. */
  hasRoom(size: number, more: number): boolean
  /** Makes room for a body that is arriving, or with a negative number gives it back. */
  reserve(bytes: number): void
  /**
   * Keeps counting a page that leaves the store while it is being sent. Call the result when it has been.
   * `breakOff` must be a function of this call's own. It is called if such pages take too much.
   */
  hold(page: Held, breakOff: () => void): () => void
  watch(watcher: StoreWatcher): void
  reconfigure(policy: StorePolicy): void
}

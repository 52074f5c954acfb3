import type { Copy } from '../herd/coordinator.js'
import { purgedSince } from '../herd/purge.js'
import { type CacheKey, encodeKey, haveSameBase } from '../policy/key.js'
import type { CacheRequest } from '../policy/request.js'
import { variantKey } from '../policy/vary.js'
import { pageOf } from '../store/copies.js'
import type { Page } from '../store/page.js'
import type { Demand } from '../store/ranking.js'
import { storedFor } from './lookup.js'
import type { Site } from './site.js'

/** The share of memory that other pages may have filled meanwhile, by how often in a row it has come back in time. */
const SHARES_BY_RETURNS = [1 / 32, 1 / 8, 1 / 2]
/** In a small memory, such a share would be less than a page or two. */
const LEAST_BYTES = 256 * 1024

export function hasRoomFor({ store, maxBodyBytes }: Site, { bytes }: Pick<Copy, 'bytes'>): boolean {
  const size = Math.min(bytes.length, maxBodyBytes)
  return store.hasRoom(size, size)
}

/**
 * Whether a page from the disk or the primary should displace one in memory. That costs as much as several more
 * reads, so it must come back far sooner than memory would have lost it, or else in time again and again.
 */
export function isWorthKeeping({ ranking, store }: Site, url: string): boolean {
  const demand = ranking.peek(url)
  const share = SHARES_BY_RETURNS[demand?.returns ?? 0] ?? 1
  const { maxBytes } = store.usage
  const soon = Math.max(maxBytes * share, Math.min(maxBytes, LEAST_BYTES))
  return demand !== undefined && ranking.recalledSince(demand) < soon
}

export function noteRecall({ ranking, store, clock }: Site, page: Page, url: string): Demand {
  const demand = ranking.ofPage(page, clock.now(), url)
  demand.returns = ranking.recalledSince(demand) < store.usage.maxBytes ? demand.returns + 1 : 0
  ranking.recalled(demand, page.storedBytes)
  return demand
}

/** The page in a copy, if it is a variant of `key` and this site may keep it. */
export function pageIn(site: Site, key: CacheKey, copy: Copy): Page | undefined {
  const { store, clock, config } = site
  // Its host has moved here from another site since it was built.
  if (copy.site && config.name && copy.site !== config.name) return undefined
  const page = hasRoomFor(site, copy) ? pageOf(copy, store.policy, clock) : undefined
  return page && haveSameBase(page.key, key) ? page : undefined
}

async function bringIn(site: Site, address: string, key: CacheKey): Promise<Page | undefined> {
  const since = site.flights.purges.end
  const turn = await site.coordinator.claim({
    key: encodeKey(key),
    address,
    lockTimeout: 0,
    onlyStored: true,
  }).turn
  const page =
    turn.kind === 'copy' && !purgedSince(since, turn.copy) ? pageIn(site, key, turn.copy) : undefined
  if (page) site.store.put(page)
  return page
}

/** Brings a request's page into memory from the disk or the primary, for one who may not have it built. */
export async function recall(site: Site, request: CacheRequest): Promise<void> {
  if (!site.coordinator.shares || storedFor(site, request)) return
  const variant = await bringIn(site, request.address, request.key)
  if (variant && !storedFor(site, request))
    await bringIn(site, request.address, variantKey(request, variant.varyNames))
}

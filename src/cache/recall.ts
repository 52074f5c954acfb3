import type { Copy } from '../herd/coordinator.js'
import { purgedSince } from '../herd/purge.js'
import { type CacheKey, encodeKey, haveSameBase } from '../policy/key.js'
import type { CacheRequest } from '../policy/request.js'
import { variantKey } from '../policy/vary.js'
import { pageOf } from '../store/copies.js'
import type { Page } from '../store/page.js'
import { storedFor } from './lookup.js'
import type { Site } from './site.js'

export function hasRoomFor({ store, maxBodyBytes }: Site, { bytes }: Pick<Copy, 'bytes'>): boolean {
  const size = Math.min(bytes.length, maxBodyBytes)
  return store.hasRoom(size, size)
}

/** Notes that a page has come while memory is full, and says whether it should displace another. */
export function noteRecall({ recalls, store }: Site, url: string, page: Page): { isWorthKeeping: boolean } {
  const row = recalls.rowFor(url)
  const isWorthKeeping = recalls.isWorthKeeping(row, store.maxBytes)
  recalls.note(row, page.bytes, store.maxBytes)
  return { isWorthKeeping }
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

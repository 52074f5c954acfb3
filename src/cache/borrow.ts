// When memory is full, a page from the disk is sent without being kept, and without a flight.
import type { Loan } from '../herd/coordinator.js'
import { purgedSince } from '../herd/purge.js'
import { haveSameBase } from '../policy/key.js'
import type { CacheRequest } from '../policy/request.js'
import { isKeyOf } from '../policy/vary.js'
import { pageOnLoan } from '../store/copies.js'
import type { Page } from '../store/page.js'
import { isFreshAt, type Miss } from './lookup.js'
import { codingsFor } from './page-answer.js'
import { hasRoomFor, isWorthKeeping, noteRecall } from './recall.js'
import type { Site } from './site.js'

/** A page that is asked for again while it is being read is worth keeping, so a crowd shares a flight. */
export function mayBorrow(site: Site, { url }: CacheRequest, { kind, held, notBefore }: Miss): boolean {
  if (!site.config.cache.directory || kind !== 'fetch' || held || notBefore > -Infinity) return false
  return site.store.isFull && !isWorthKeeping(site, url) && !site.borrowed.has(url)
}

function freshPageIn(site: Site, request: CacheRequest, loan: Loan): Page | undefined {
  if (!hasRoomFor(site, loan)) return undefined
  const now = site.clock.now()
  const page = pageOnLoan(loan, site.store.policy, now, request)
  if (!page || !haveSameBase(page.key, request.key) || !isFreshAt(page, now)) return undefined
  if (isKeyOf(request, page.key)) page.demand = noteRecall(site, page, request.url)
  return page
}

/** Resolves with a fresh page, perhaps of another variant. Its body lasts only until the microtasks have run. */
export async function borrow(site: Site, request: CacheRequest, { id }: Miss): Promise<Page | undefined> {
  const { url, address } = request
  const since = site.flights.purges.end
  const takesGzip = codingsFor(request).includes('gzip')
  site.borrowed.add(url)
  site.tally.waiters++
  const loan = await site.coordinator.lend?.({ key: id, address, site: site.config.name, takesGzip })
  site.tally.waiters--
  site.borrowed.delete(url)
  const page = loan && freshPageIn(site, request, loan)
  return page && !purgedSince(since, page) ? page : undefined
}

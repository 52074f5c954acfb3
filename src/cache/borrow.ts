// When memory is full, a fresh page from the disk is sent without being kept, and without a flight.
import type { Loan } from '../herd/coordinator.js'
import type { CacheRequest } from '../policy/request.js'
import { LentPage } from '../store/forms.js'
import { phpMsOf } from './demand.js'
import { isFreshAt, type Miss, suitsVisitor } from './lookup.js'
import { codingsFor } from './page-answer.js'
import { hasRoomFor } from './recall.js'
import type { Site } from './site.js'

/** The page is fresh at `now`, and has been counted as a hit. It must not throw. */
export type OnBorrowed = (page: LentPage | undefined, now: number) => void

function pageIn(
  site: Site,
  request: CacheRequest,
  key: string,
  loan: Loan,
  now: number,
): LentPage | undefined {
  const page = hasRoomFor(site, loan) && LentPage.in(loan, site.store.policy.digest, key, now)
  return page && isFreshAt(page, now) && suitsVisitor(site, request, page) ? page : undefined
}

function count(
  { tally, ranking, recalls, store }: Site,
  url: string,
  row: number,
  page: LentPage,
  now: number,
) {
  tally.hit('hit', phpMsOf(page))
  // It would only push another URL out of the ranking, and leave before it is asked for again.
  if (!ranking.isFull || recalls.isKnown(row))
    ranking.count(ranking.ofShared(url, page.buildMs, now), now, false)
  recalls.note(row, page.storedBytes, store.maxBytes)
}

/** False if the disk has not been asked. Otherwise it calls back, later. */
export function borrow(site: Site, request: CacheRequest, miss: Miss, onBorrowed: OnBorrowed): boolean {
  const { config, store, recalls, flights, tally } = site
  if (!config.cache.directory || miss.kind !== 'fetch' || miss.held || miss.notBefore > -Infinity)
    return false
  if (!store.isFull || miss.key.vary.length > 0 || request.rules !== store.policy.rules) return false
  const { url, address } = request
  const row = recalls.rowFor(url)
  // A page that is asked for again while it is being read is worth keeping too, so a crowd shares a flight.
  if (recalls.isWorthKeeping(row, store.maxBytes) || recalls.isBeingRead(row)) return false
  const since = flights.purges.end
  const takesGzip = codingsFor(request).includes('gzip')
  const isAsked = site.coordinator.lend?.({ key: miss.id, address, site: config.name, takesGzip }, (loan) => {
    tally.waiters--
    recalls.setBeingRead(row, false)
    const now = site.clock.now()
    let page: LentPage | undefined
    try {
      // A loan does not bring its tags, so any purge in these moments is left to a flight.
      page = loan && !since.next ? pageIn(site, request, miss.id, loan, now) : undefined
      if (page) count(site, url, row, page, now)
    } catch (err) {
      site.log.error({ err }, 'cannot read a page from the disk')
    }
    onBorrowed(page, now)
  })
  if (!isAsked) return false
  tally.waiters++
  recalls.setBeingRead(row, true)
  return true
}

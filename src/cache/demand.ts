import { isPurge } from '../policy/purge-request.js'
import { isBypass } from '../policy/reasons.js'
import type { CacheRequest } from '../policy/request.js'
import { pathOf, withoutValues } from '../policy/target.js'
import { isForFile } from '../policy/work.js'
import type { Page } from '../store/page.js'
import type { CacheStatus } from './cache-status.js'
import type { Client } from './client.js'
import type { Hit } from './lookup.js'
import type { Site } from './site.js'
import type { Outcome } from './stats.js'

const FROM_ORIGIN: Outcome[] = ['collapsed', 'miss', 'pass']
const FROM_STORE: Outcome[] = ['hit', 'stale', 'collapsed']

function hasLeft(client: Client): boolean {
  let isGone = false
  client.onLeave(() => {
    isGone = true
  })
  return isGone
}

/** What a hit on a page spares PHP. */
export const phpMsOf = ({ isStatic, buildMs }: Pick<Page, 'isStatic' | 'buildMs'>): number =>
  isStatic ? 0 : buildMs

export function countHit({ ranking, tally }: Site, { kind, page }: Hit, now: number): void {
  page.demand = ranking.count(page.demand ?? ranking.ofPage(page, now), now, false)
  tally.hit(kind, phpMsOf(page))
}

/** Counts a request that was not a hit when it came, in the totals and in the ranking. */
export function countAnswer(
  { tally, ranking, clock }: Site,
  request: CacheRequest,
  { outcome, parameters, detail }: CacheStatus,
  askedAt: number,
  client?: Client,
): void {
  const now = clock.now()
  if (isPurge(request) || outcome === 'line') {
    tally.answered(outcome, now - askedAt)
    return
  }
  const isUnshared =
    ['error', 'refused', 'left'].includes(outcome) ||
    request.bypass !== undefined ||
    detail === 'origin-error' ||
    detail === 'incomplete-page'
  // Parameters of a page that is not shared may be secrets.
  const url = isUnshared || isBypass(detail) ? withoutValues(request.url) : request.url
  const demand = ranking.count(ranking.of(url, now), now, !parameters.startsWith('hit'))
  const counted = client && FROM_ORIGIN.includes(outcome) && hasLeft(client) ? 'left' : outcome
  const isSpared = FROM_STORE.includes(counted) && !isForFile(request)
  tally.answered(counted, now - askedAt, isSpared ? demand.rebuildMs : 0)
  if (!isBypass(detail)) return
  demand.reason = detail
  tally.bypassed(detail, request.bypass?.names ?? [], pathOf(request.key.target))
}

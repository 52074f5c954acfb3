import { acceptedCodings, type Coding } from '../http/conditional.js'
import { type Fields, field } from '../http/fields.js'
import type { CacheRequest } from '../policy/request.js'
import { withOwnParameters } from '../policy/stored.js'
import { LentPage } from '../store/forms.js'
import type { Page } from '../store/page.js'
import { ownCopy, type Rendition } from '../store/rendition.js'
import { type Answer, EMPTY, finish, keeping, wholeAnswer } from './answer.js'
import { type CacheStatus, forwarded } from './cache-status.js'
import { isFreshAt, type Miss } from './lookup.js'

/** Most wanted first. A range is of the plain body. */
export const codingsFor = ({ conditions, head, acceptEncoding }: CacheRequest): readonly Coding[] =>
  conditions && field(head.notable, 'range') !== undefined ? [] : acceptedCodings(acceptEncoding)

export function renditionFor(page: Page, request: CacheRequest): Rendition {
  const { renditions } = page
  if (!page.compressible) return renditions.identity
  for (const coding of codingsFor(request)) {
    const rendition = renditions[coding]
    if (rendition) return rendition
  }
  return renditions.identity
}

export const ageOf = (bornAt: number, now: number): number => Math.max(0, Math.floor((now - bornAt) / 1000))

/** Whole seconds of freshness left, ticking with Age. Negative once stale. */
function ttlOf(page: Page | LentPage, now: number): number {
  const { bornAt, expiry } = page
  const left = Math.floor((expiry.freshUntil - bornAt) / 1000) - ageOf(bornAt, now)
  return isFreshAt(page, now) ? Math.max(0, left) : Math.min(-1, left)
}

const ageField = (page: Page | LentPage, now: number) => ['Age', String(ageOf(page.bornAt, now))]
const timed = (
  { outcome, parameters, detail }: CacheStatus,
  page: Page | LentPage,
  now: number,
): CacheStatus => ({
  outcome,
  parameters: `${parameters}; ttl=${ttlOf(page, now)}`,
  detail,
})

function answerWith(
  page: Page | LentPage,
  { headers, body }: Pick<Rendition, 'headers' | 'body'>,
  request: CacheRequest,
  cacheStatus: CacheStatus,
  now: number,
  withheld: Fields = [],
): Answer {
  const { status } = page
  const all = withOwnParameters(request, status, headers).concat(withheld, ageField(page, now))
  const answer = wholeAnswer(request, status, all, body, timed(cacheStatus, page, now))
  if (page instanceof LentPage) return keeping(body, answer)
  answer.page = page
  return answer
}

export function pageAnswer(
  page: Page,
  request: CacheRequest,
  cacheStatus: CacheStatus,
  now: number,
  withheld?: Fields,
): Answer {
  return answerWith(page, renditionFor(page, request), request, cacheStatus, now, withheld)
}

export function lentAnswer(page: LentPage, request: CacheRequest, now: number): Answer {
  return answerWith(page, { headers: page.fields, body: ownCopy(page.body) }, request, HIT, now)
}

/** What those add to a rendition's own fields for a hit on the whole of it. */
export function hitFields(page: Page | LentPage, length: number, now: number): Fields {
  return finish(page.status, ageField(page, now), length, EMPTY, timed(hitStatus(page, now), page, now))
    .headers
}

const HIT: CacheStatus = { outcome: 'hit', parameters: 'hit' }
const STALE: CacheStatus = { outcome: 'stale', parameters: 'hit', detail: 'stale-while-revalidate' }
const PURGED: CacheStatus = { outcome: 'stale', parameters: 'hit', detail: 'purge-grace' }

export function hitStatus(page: Page | LentPage, now: number): CacheStatus {
  if (page instanceof LentPage || isFreshAt(page, now)) return HIT
  return (page.purgedAt ?? page.purgeDueAt) === undefined ? STALE : PURGED
}

export function hitAnswer(page: Page, request: CacheRequest, now: number): Answer {
  return pageAnswer(page, request, hitStatus(page, now), now)
}

/** For a page from another member. One that was there before the request is a hit for the proxy as a whole. */
export function peerAnswer(
  page: Page,
  request: CacheRequest,
  { forward }: Miss,
  askedAt: number,
  now: number,
): Answer {
  if (page.sentAt + page.buildMs < askedAt) return hitAnswer(page, request, now)
  const parameters = forwarded(forward, undefined, true)
  return pageAnswer(page, request, { outcome: 'collapsed', parameters, detail: 'from-peer' }, now)
}

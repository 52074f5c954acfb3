// Whether a stored page may be used is decided here, and nowhere else. A copy of a file answers to its file alone.

import type { Failure } from '../herd/coordinator.js'
import { coversFailure, decideReuse, noRefreshUntil, staleUntil } from '../herd/expiry.js'
import { field } from '../http/fields.js'
import { isPlainBuyer } from '../policy/buyer-cookie.js'
import { type CacheKey, encodeKey, haveSameBase } from '../policy/key.js'
import { type CacheRequest, requestDirectiveOf } from '../policy/request.js'
import { omitsSomething } from '../policy/shared-fetch.js'
import { pathOf } from '../policy/target.js'
import { isKeyOf, variantKey } from '../policy/vary.js'
import { isForFile } from '../policy/work.js'
import type { LentPage } from '../store/forms.js'
import type { Page } from '../store/page.js'
import { type FromRoot, lookupFile, untilFileMayAppear } from './files.js'
import type { Site } from './site.js'

/** The store answers at once. A stale page, or a fresh one near its end, also needs a refresh. */
export interface Hit {
  kind: 'hit' | 'stale'
  page: Page
  needsRefresh: boolean
  /** Until when every request with this key would get the same result. */
  validUntil: number
}

/** The page must come from the origin. `wait` finds a flight under way, and `validate` asks for one visitor alone. */
export interface Miss {
  kind: 'wait' | 'fetch' | 'validate'
  key: CacheKey
  /** The key, encoded. */
  id: string
  /** The stored copy that is to be replaced. */
  held: Page | undefined
  /** Cache-Status's reason for going to the origin. */
  forward: 'stale' | 'vary-miss' | 'uri-miss'
  /** A fetch that was sent before this may lack the visitor's own write (rule 18). */
  notBefore: number
}

/** The request goes to the origin as sent. `id` is set if it could share, were the page's answers shareable. */
export interface Pass {
  kind: 'pass'
  reason: string
  id?: string
}

export type Lookup = Hit | Miss | Pass | FromRoot | { kind: 'only-if-cached' }

function mayBeServed({ mayUse, rules, key }: CacheRequest, page: Page): boolean {
  if (mayUse !== 'static') return mayUse === 'any' || page.isPublic
  // The favicon's redirect stands for a file.
  return page.isStatic || (page.status === 302 && rules.sharedRedirect?.test(pathOf(key.target)) === true)
}

/** Whether a visitor with cookies may have a file fetched for everyone, so that the store fills from their visits too. */
function mayFetchFile(request: CacheRequest, held: Page | undefined): boolean {
  return (
    request.passesForCookies &&
    !request.hasUnlistedParameter &&
    isForFile(request) &&
    held?.isStatic !== false
  )
}

/** Whether this is a guest with a cart who may have a page that the plugin finds fit for buyers. */
export function browsesShared({ clock, plugin }: Site, request: CacheRequest): boolean {
  return isPlainBuyer(request, clock.wall()) && !plugin.shopPageAt(request)
}

/** A visitor with cookies may have only some of what is fetched for everyone. */
export function suitsVisitor(
  site: Site,
  request: CacheRequest,
  page: Pick<Page, 'isStatic' | 'suitsBuyers'>,
): boolean {
  return !request.bypass || page.isStatic || (page.suitsBuyers && browsesShared(site, request))
}

function variantFor(pages: readonly Page[], request: CacheRequest): Page | undefined {
  for (const page of pages) if (isKeyOf(request, page.key)) return page
  return undefined
}

function ownWriteAt({ recent, config }: Site, request: CacheRequest, page: Page | undefined, now: number) {
  const at = recent.wroteAt(request, now)
  const isPurged = at !== undefined && recent.wasPurged(page ?? request, now, config.cache.purgeGrace)
  return isPurged ? at : -Infinity
}

/** `learnedVary` is the Vary of a page that has just come, and may not have been stored. */
export function lookup(
  site: Site,
  request: CacheRequest,
  now: number,
  learnedVary?: readonly string[],
): Lookup {
  const file = lookupFile(site, request, now)
  if (file) return file
  const { bypass, address } = request
  if (bypass && request.mayUse === 'none') return { kind: 'pass', reason: bypass.reason }
  const pages = site.store.get(address)
  const held = variantFor(pages, request)
  const hasWriter = site.recent.hasWriter(address, now)
  const notBefore = hasWriter ? ownWriteAt(site, request, held, now) : -Infinity
  // Only a fresh copy shows that the page does not suit buyers.
  const isBuyer =
    bypass !== undefined &&
    (!held || held.suitsBuyers || !isFreshAt(held, now)) &&
    browsesShared(site, request)
  if (held && (mayBeServed(request, held) || (isBuyer && held.suitsBuyers)) && held.sentAt >= notBefore) {
    const { expiry, buildMs } = held
    const beta = site.config.cache.earlyRefresh
    const reuse = decideReuse(expiry, now, buildMs, beta, site.clock)
    if (reuse !== 'dead') {
      const validUntil = hasWriter || request.isEmptyCart ? now : noRefreshUntil(expiry, buildMs, beta)
      return {
        kind: reuse === 'stale' ? 'stale' : 'hit',
        page: held,
        needsRefresh: reuse !== 'fresh',
        validUntil: Math.min(validUntil, untilFileMayAppear(site, request, now)),
      }
    }
  }

  const mayFetchPage = isBuyer && !request.hasUnlistedParameter
  if (bypass && !mayFetchPage && !mayFetchFile(request, held)) return { kind: 'pass', reason: bypass.reason }
  const directive = request.isEmptyCart ? undefined : requestDirectiveOf(request)
  if (directive === 'only-if-cached') return { kind: directive }
  if (directive === 'no-store') return { kind: 'pass', reason: 'request-no-store' }

  const sibling = held ?? pages.find((page) => haveSameBase(page.key, request.key))
  const key = held?.key ?? variantKey(request, learnedVary ?? sibling?.varyNames ?? [])
  const id = encodeKey(key)
  const forward = held ? 'stale' : sibling ? 'vary-miss' : 'uri-miss'
  const reason = site.hitForPass.take(id, now)
  if (bypass && reason !== undefined) return { kind: 'pass', reason: bypass.reason }
  if (reason === 'too-large') {
    // Whole downloads still share a fetch, but a part must not cost the whole (rule 8).
    const { method, headers } = request.head
    if (method === 'HEAD' || field(headers, 'range') !== undefined) return { kind: 'pass', reason, id }
  } else if (reason !== undefined) {
    const canValidate = held?.mustValidate && !omitsSomething(request)
    return canValidate
      ? { kind: 'validate', key, id, held, forward, notBefore }
      : { kind: 'pass', reason, id }
  }
  return { kind: site.flights.has(id) ? 'wait' : 'fetch', key, id, held, forward, notBefore }
}

/** The page that is stored under a key now, usable or not. */
export function storedUnder({ store }: Site, address: string, key: CacheKey): Page | undefined {
  const pages = store.peek(address)
  if (pages.length === 0) return undefined
  const id = encodeKey(key)
  return pages.find((page) => encodeKey(page.key) === id)
}

/** The request's stored variant, usable or not. */
export function storedFor({ store }: Site, request: CacheRequest): Page | undefined {
  return variantFor(store.peek(request.address), request)
}

/** Whether a page may stand in for a fetch that failed (rule 12). */
export function mayCover({ clock }: Site, page: Page | undefined, failure: Failure): page is Page {
  return page !== undefined && coversFailure(page.expiry, clock.now(), failure.responded)
}

export const isFreshAt = ({ expiry }: Page | LentPage, at: number): boolean => at < expiry.freshUntil

/** Whether a page may be served while it is rebuilt, if not as fresh. */
export const isServableAt = ({ expiry }: Page, at: number): boolean => at < staleUntil(expiry)

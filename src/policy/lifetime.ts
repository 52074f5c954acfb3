import {
  type Directives,
  deltaMs,
  parseDirectives,
  surrogateDirectives,
  targetedDirectives,
} from './directives.js'
import { type Fields, field, tokens } from './fields.js'
import { parseHttpDate } from './http-date.js'
import type { LifetimeSource, RefusalReason } from './reasons.js'
import { type Ask, askAt, urlOf } from './request.js'
import type { Rules, Windows } from './rules.js'

export interface ResponseHead {
  status: number
  headers: Fields
  receivedAt: number
  /** From sending the request to receiving this head, in milliseconds. */
  delay: number
}

/** Milliseconds. The stale windows all start when freshness ends. */
export interface Lifetime {
  source: LifetimeSource
  /** How old the response was when it arrived. */
  age: number
  /** Freshness left on arrival. */
  fresh: number
  staleWhileRevalidate: number
  staleIfError: number
  /** Like staleIfError, for an origin that gives no response at all. */
  staleIfDown: number
}

export type Verdict =
  | { kind: 'share'; lifetime: Lifetime; directives: Directives }
  /** Stored, but used only after the origin has confirmed it for the visitor at hand. */
  | { kind: 'validate'; reason: RefusalReason; lifetime: Lifetime; directives: Directives }
  | { kind: 'refuse'; reason: RefusalReason }

const DEFAULT_DOWN_COVER_MS = 3_600_000
const HEURISTIC_SHARE = 0.1
const MAX_HEURISTIC_MS = 60_000

const SUPPLIABLE = new Set([200, 301, 308])
// RFC 9110 §15.1
const HEURISTIC = new Set([200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501])
const UNDERSTOOD = new Set([...HEURISTIC, 302, 303, 307, 400, 403, 451, 500, 502, 503, 504])
// Each answers one request's own Range, conditions or size, not the page.
const NEVER_STORED = new Set([206, 304, 412, 416, 431])

export const isFailure = (status: number): boolean => status >= 500 || status === 429

export const isRedirect = (status: number): boolean => status >= 300 && status < 400

/** A visitor's write invalidates a lifetime that the origin gave, but not one that was supplied (rule 7). */
export const isVolatile = (source: LifetimeSource): boolean => source === 'declared' || source === 'heuristic'

/** A visitor may be allowed what nobody is (rule 6). */
export const isDenied = (ask: Ask, status: number): boolean =>
  ask.anonymous && (status === 401 || status === 403)

export const isEventStream = (headers: Fields): boolean =>
  /^text\/event-stream/i.test(field(headers, 'content-type') ?? '')

/** Whether the origin sent something to revalidate with. */
export const hasValidator = (headers: Fields): boolean =>
  field(headers, 'etag') !== undefined || field(headers, 'last-modified') !== undefined

/** RFC 9111 §4.2.3. The delay counts only behind another cache: at the origin it is the page being built. */
function initialAge(rules: Rules, { headers, receivedAt, delay }: ResponseHead, date: number): number {
  const stated = deltaMs(
    field(headers, 'age')
      ?.match(/^[^,;]*/)?.[0]
      .trim(),
  )
  const apparent = receivedAt - date
  const counted = apparent > rules.source.clockTolerance ? Math.floor(apparent / 1000) * 1000 : 0
  return Math.max(counted, stated ? stated + delay : 0)
}

/** The lifetime that the origin gives. One that cannot be read is zero (RFC 9111 §4.2.1). */
function declaredLifetime(
  { headers, receivedAt }: ResponseHead,
  date: number,
  directives: Directives,
  surrogate: Directives | undefined,
): number | undefined {
  if (surrogate?.has('max-age')) return deltaMs(surrogate.get('max-age')?.split('+')[0]) ?? 0
  const accel = surrogate && field(headers, 'x-accel-expires')
  if (accel !== undefined)
    return accel[0] === '@' ? (deltaMs(accel.slice(1)) ?? 0) - date : (deltaMs(accel) ?? 0)
  const maxAge = directives.get('s-maxage') ?? directives.get('max-age')
  if (maxAge !== undefined) return deltaMs(maxAge) ?? 0
  const expires = surrogate && field(headers, 'expires')
  return expires === undefined ? undefined : (parseHttpDate(expires, receivedAt) ?? date) - date
}

function heuristicLifetime(
  { status, headers, receivedAt }: ResponseHead,
  date: number,
  directives: Directives,
) {
  if (!HEURISTIC.has(status) && !directives.has('public')) return 0
  const modified = parseHttpDate(field(headers, 'last-modified'), receivedAt) ?? date
  return Math.min((date - modified) * HEURISTIC_SHARE, MAX_HEURISTIC_MS)
}

function redirectsToItself(ask: Ask, { status, headers }: ResponseHead): boolean {
  const destination = isRedirect(status) ? askAt(ask, field(headers, 'location')) : undefined
  return destination !== undefined && urlOf(destination) === URL.parse(urlOf(ask))?.href
}

/** What no route or preset can overrule. */
function firmRefusal(ask: Ask, response: ResponseHead, directives: Directives) {
  const { status, headers } = response
  if (field(headers, 'set-cookie') !== undefined) return 'set-cookie'
  if (isEventStream(headers)) return 'event-stream'
  if (redirectsToItself(ask, response)) return 'self-redirect'
  if (isDenied(ask, status)) return 'status'
  const vary = tokens(field(headers, 'vary'))
  if (vary.includes('*')) return 'vary-star'
  if (NEVER_STORED.has(status) || (directives.has('must-understand') && !UNDERSTOOD.has(status)))
    return 'status'
  const isPublic = directives.has('public') && !vary.includes('authorization')
  return ask.mayUse === 'public' && !isPublic ? 'not-public' : undefined
}

function statedRefusal(headers: Fields, directives: Directives, surrogate: Directives | undefined) {
  if (directives.get('private') === '') return 'private'
  // RFC 9111 §5.2.2.3: must-understand lifts no-store for a status that the cache knows.
  if (directives.has('no-store') && !directives.has('must-understand')) return 'no-store'
  if (surrogate?.has('no-store')) return 'no-store'
  if (directives.get('no-cache') === '') return 'no-cache'
  const pragma = directives.size === 0 && tokens(field(headers, 'pragma')).includes('no-cache')
  return pragma ? 'no-cache' : undefined
}

/** Rule 12. A route comes first, then the origin's directives, then the preset. */
function staleWindows(ask: Ask, directives: Directives, preset: Windows | undefined) {
  const { route } = ask
  if (!route?.override && (directives.has('must-revalidate') || directives.has('proxy-revalidate')))
    return NEVER_STALE
  const staleWhileRevalidate =
    route?.staleWhileRevalidate ??
    deltaMs(directives.get('stale-while-revalidate')) ??
    preset?.staleWhileRevalidate ??
    0
  const stated =
    route?.staleIfError ??
    (route?.staleWhileRevalidate === 0
      ? 0
      : (deltaMs(directives.get('stale-if-error')) ?? preset?.staleIfError))
  // RFC 9111 §4.2.4: s-maxage forbids stale answers that nobody asked for.
  const unasked = directives.has('s-maxage') ? 0 : DEFAULT_DOWN_COVER_MS
  return { staleWhileRevalidate, staleIfError: stated ?? 0, staleIfDown: stated ?? unasked }
}

const NEVER_STALE = { staleWhileRevalidate: 0, staleIfError: 0, staleIfDown: 0 }

/** Decides whether a response may be shared, and for how long (rules 4, 5 and 12). */
export function judgeResponse(ask: Ask, response: ResponseHead): Verdict {
  const { status, headers, receivedAt } = response
  const targeted = targetedDirectives(headers)
  const directives = targeted ?? parseDirectives(field(headers, 'cache-control'))
  // RFC 9213 §2.2: a targeted field is read in place of all the others.
  const surrogate = targeted ? undefined : surrogateDirectives(headers)
  const firm = firmRefusal(ask, response, directives)
  if (firm) return { kind: 'refuse', reason: firm }

  const date = parseHttpDate(field(headers, 'date'), receivedAt) ?? receivedAt
  const age = initialAge(ask.rules, response, date)
  const declared = declaredLifetime(response, date, directives, surrogate)
  const share = (source: LifetimeSource, fresh: number, windows: typeof NEVER_STALE): Verdict => ({
    kind: 'share',
    lifetime: { source, age, fresh, ...(isFailure(status) ? NEVER_STALE : windows) },
    directives,
  })
  const withhold = (reason: RefusalReason): Verdict => {
    const kept = (reason === 'no-cache' || reason === 'expired') && status === 200 && hasValidator(headers)
    if (!kept) return { kind: 'refuse', reason }
    return {
      kind: 'validate',
      reason,
      lifetime: { source: 'declared', age, fresh: 0, ...NEVER_STALE },
      directives,
    }
  }

  const refusal =
    statedRefusal(headers, directives, surrogate) ?? ((declared ?? 1) <= 0 ? 'expired' : undefined)
  const { lifetime: preset, notFoundTtl } = ask.rules.source
  const { route } = ask
  if (
    status === 404 &&
    notFoundTtl !== undefined &&
    (refusal || declared === undefined) &&
    route?.ttl !== 0
  ) {
    return share('preset', notFoundTtl, NEVER_STALE)
  }

  const supplied = route?.ttl ?? (declared === undefined ? preset?.ttl : undefined)
  const suppliable = supplied !== undefined && SUPPLIABLE.has(status)
  if (suppliable && (!refusal || route?.override)) {
    if (supplied === 0) return withhold('expired')
    return share(
      route?.ttl === undefined ? 'preset' : 'route-ttl',
      supplied,
      staleWindows(ask, directives, preset),
    )
  }
  if (refusal) return withhold(refusal)

  const lifetime = declared ?? heuristicLifetime(response, date, directives)
  if (lifetime <= 0) return { kind: 'refuse', reason: SUPPLIABLE.has(status) ? 'no-lifetime' : 'status' }
  const windows = staleWindows(ask, directives, undefined)
  if (lifetime - age + windows.staleWhileRevalidate <= 0) return withhold('expired')
  return share(declared === undefined ? 'heuristic' : 'declared', lifetime - age, windows)
}

/** Whether the answer to a shared fetch is due to what was left out of it, so is of no use even to its asker. */
export function mustAskAgain(ask: Ask, response: ResponseHead): boolean {
  return isDenied(ask, response.status) || (ask.removedQuery !== '' && redirectsToItself(ask, response))
}

import type { Clock } from './clock.js'

/** One moment, and whole milliseconds around it. Each further moment would be an object for the collector to visit. */
export interface Expiry {
  /** On the monotonic clock. */
  freshUntil: number
  /** How long before that an early refresh may start. */
  earlyBy: number
  /** For how long after it the value is served at once, with a refresh behind it. */
  staleFor: number
  /** For how long it stands in for a build that failed, or that got no response at all. */
  errorFor: number
  downFor: number
}

interface Spans {
  fresh: number
  staleWhileRevalidate: number
  staleIfError: number
  staleIfDown: number
}

/** `shortening` is the share of freshness that jitter takes, so that values stored together expire apart. */
export function expiryFrom(storedAt: number, spans: Spans, shortening: number): Expiry {
  const fresh = spans.fresh - Math.floor(Math.max(0, spans.fresh) * shortening)
  return {
    freshUntil: storedAt + fresh,
    earlyBy: Math.max(0, Math.floor(fresh - spans.fresh / 2)),
    staleFor: spans.staleWhileRevalidate,
    errorFor: spans.staleIfError,
    downFor: spans.staleIfDown,
  }
}

export const staleUntil = ({ freshUntil, staleFor }: Expiry): number => freshUntil + staleFor

type Reuse = 'fresh' | 'refresh-early' | 'stale' | 'dead'

/** The most that -ln(u) can be, since a double in (0, 1] that is 1 less another is at least 2^-53. */
const LONGEST_DRAW = 37

/** Until when no hit starts a refresh, whatever is drawn. */
export function noRefreshUntil({ freshUntil, earlyBy }: Expiry, buildMs: number, beta: number): number {
  return freshUntil - Math.min(earlyBy, buildMs * beta * LONGEST_DRAW)
}

/** `beta` is XFetch's: the slower the build, the likelier a hit near the end starts one (rule 14). */
export function decideReuse(expiry: Expiry, now: number, buildMs: number, beta: number, clock: Clock): Reuse {
  if (now >= expiry.freshUntil) return now < staleUntil(expiry) ? 'stale' : 'dead'
  if (now < noRefreshUntil(expiry, buildMs, beta)) return 'fresh'
  return expiry.freshUntil - now < -buildMs * beta * Math.log(1 - clock.random()) ? 'refresh-early' : 'fresh'
}

export function coversFailure(expiry: Expiry, now: number, responded: boolean): boolean {
  return now < expiry.freshUntil + Math.max(expiry.staleFor, responded ? expiry.errorFor : expiry.downFor)
}

export function usableUntil(expiry: Expiry): number {
  return expiry.freshUntil + Math.max(expiry.staleFor, expiry.errorFor, expiry.downFor)
}

/** Freshness ends now, and the stale windows, which start then, last for at most `grace` (rule 18). */
export function softlyPurged(expiry: Expiry, at: number, grace: number): Expiry {
  const freshUntil = Math.min(expiry.freshUntil, at)
  const longest = Math.floor(at - freshUntil + grace)
  return {
    freshUntil,
    earlyBy: Math.max(0, Math.floor(expiry.earlyBy - (expiry.freshUntil - freshUntil))),
    staleFor: Math.min(expiry.staleFor, longest),
    errorFor: Math.min(expiry.errorFor, longest),
    downFor: Math.min(expiry.downFor, longest),
  }
}

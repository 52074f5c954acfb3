import type { Job, Landing } from '../herd/flights.js'
import { Priority } from '../herd/governor.js'
import { purgedSince } from '../herd/purge.js'
import type { Ask } from '../policy/request.js'
import { pageOf } from '../store/copies.js'
import { askOf, Page } from '../store/page.js'
import type { Arrival } from './arrival.js'
import type { Context, Visit } from './context.js'
import { fetchPage, isCovered } from './fetch.js'

interface Errand {
  key: string
  /** A visitor's request, or the stored page whose request is to be repeated. */
  request: Ask | Page
  held: Page | undefined
  /** Another member's copy spares the fetch only if it stays fresh this much longer. */
  horizon?: number
  onInterim?: Visit['onInterim']
}

const BROKEN: Landing<Arrival> = {
  kind: 'failed',
  failure: { status: 502, reason: 'internal-error', responded: false },
}

/** Tells a flight how to build a page, and how to take one in from another member. */
export function pageJob(
  context: Context,
  { key, request, held, horizon, onInterim }: Errand,
): Job<Arrival | Page> {
  const { store, clock, config } = context
  const { address } = request
  const { lockTimeout } = config.origin
  return {
    labels: {
      address,
      tags: held?.tags,
      volatile: request instanceof Page ? request.volatile : (held?.volatile ?? !request.anonymous),
    },
    have: held?.id,
    lockTimeout,
    async build(urgency, mayStart, isOverruled) {
      try {
        const ask = request instanceof Page ? askOf(context.rules, request.record) : request
        if (!ask) return { kind: 'private', reason: 'uncacheable' }
        return await fetchPage(context, { ask, key, urgency, mayStart, isOverruled, onInterim })
      } catch (err) {
        context.log.error({ err }, 'fetch failed')
        return BROKEN
      }
    },
    adopt(copy) {
      const now = clock.now()
      const page = pageOf(copy, store.terms, now)
      if (!page || (held && held.purgedAt === undefined && page.sentAt < held.sentAt)) return undefined
      if (held?.purgedAt !== undefined) store.remove(held)
      store.put(page)
      const { freshUntil, staleUntil } = page.expiry
      return (held || horizon !== undefined ? now + (horizon ?? 0) < freshUntil : now < staleUntil)
        ? page
        : undefined
    },
    isCovered: (failure) => isCovered(context, address, key, failure),
    isJoinable: (value) =>
      value instanceof Page ||
      (value.response.silentFor() < lockTimeout && !purgedSince(value.since, value.labels)),
  }
}

/** Rebuilds a stored page behind the scenes, unless that is under way. */
export function refresh(
  context: Context,
  page: Page,
  priority: Priority = Priority.refresh,
  horizon?: number,
) {
  const { key } = page
  return context.flights.join(key, priority, () =>
    pageJob(context, { key, request: page, held: page, horizon }),
  ).landing
}

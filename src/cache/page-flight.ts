import type { Copy } from '../herd/coordinator.js'
import type { FlightResult, Job, Waiter } from '../herd/flights.js'
import { Priority } from '../herd/priority.js'
import { purgedSince } from '../herd/purge.js'
import { type CacheKey, encodeKey } from '../policy/key.js'
import { type CacheRequest, headWith } from '../policy/request.js'
import { anonymous, requestForKey } from '../policy/shared-fetch.js'
import { Page } from '../store/page.js'
import { fetchPage, isCovered, type SharedFetch } from './fetch.js'
import type { Fill } from './fill.js'
import { isFreshAt, isServableAt } from './lookup.js'
import { noteRecall, pageIn } from './recall.js'
import type { Site } from './site.js'
import { workFor } from './work.js'

export type PageResult = FlightResult<Fill | Page>

interface Build extends SharedFetch {
  priority: Priority
  held: Page | undefined
  /** Another member's copy spares the fetch only if it stays fresh this much longer. */
  horizon?: number
}

function adopt(site: Site, { request, key, held, horizon }: Build, copy: Copy): Page | undefined {
  const { store, clock } = site
  const page = pageIn(site, key, copy)
  if (!page || (held && page.purgedAt !== undefined)) return undefined
  if (held && held.purgedAt === undefined && page.sentAt < held.sentAt) return undefined
  if (held?.purgedAt !== undefined) store.remove(held)
  const now = clock.now()
  const mustBeFresh = held !== undefined || horizon !== undefined
  // It can be had again without the origin, so it displaces a page in memory only if it would have been a hit there.
  const mayPass = !mustBeFresh && store.isFull && isFreshAt(page, now)
  if (!mayPass || noteRecall(site, request.url, page).isWorthKeeping) store.put(page)
  // A purged page covers only from the store, where `lookup` judges it. Without room there, it would be asked for again.
  if (page.purgedAt !== undefined && !page.checked) return undefined
  if (mustBeFresh) return isFreshAt(page, now + (horizon ?? 0)) ? page : undefined
  // Its Vary is for each waiter to check. They can learn it from a dead copy too, and their own may be fresh.
  return isServableAt(page, now) || page.key.vary.length > key.vary.length ? page : undefined
}

function jobFor(site: Site, build: Build): Job<Fill | Page> {
  const { request, held } = build
  const { lockTimeout, timeout, queueTimeout = timeout } = site.config.origin
  let builds = 0
  return {
    work: workFor(site, request, build.priority),
    labels: {
      address: request.address,
      tags: held?.tags,
      volatile: held?.volatile ?? request.basis === 'request',
    },
    have: held?.id,
    lockTimeout,
    maxWait: queueTimeout + timeout + lockTimeout,
    build(control) {
      // Only a fetch that names no visitor can bring a maintenance notice that is fit for all (rule 11).
      const expectsNotice = ++builds > 1 ? site.outage.isUnavailable : site.outage.isAnnounced
      const seeksNotice = expectsNotice && request.basis === 'request' && !request.hasUnlistedParameter
      return fetchPage(site, seeksNotice ? { ...build, request: anonymous(request) } : build, control)
    },
    adopt: (copy) => adopt(site, build, copy),
    isCovered: (failure) => isCovered(site, build, failure),
    isJoinable(value) {
      if (value instanceof Page) return true
      const isMoving = value.response.silentFor() < lockTimeout && site.clock.now() - value.sentAt < timeout
      return isMoving && !purgedSince(value.sent.since, value.labels)
    },
  }
}

/** Tells the hit-for-pass marks how a fetch ended. Whether a body is too large is known only at its end. */
export async function learnFrom({ hitForPass, clock, log }: Site, id: string, pending: Promise<PageResult>) {
  try {
    const result = await pending
    if (result.kind === 'failed' && 'thrown' in result) throw result.thrown
    const outcome = result.kind === 'shared' && result.finished ? await result.finished : result
    hitForPass.record(id, outcome, clock.now())
  } catch (err) {
    log.error({ err }, 'fetch failed')
  }
}

/** Joins the flight for a key, or starts it. */
export function joinFlight(site: Site, id: string, describe: () => Build): Waiter<Fill | Page> {
  const waiter = site.flights.join(id, () => jobFor(site, describe()))
  if (waiter.first) learnFrom(site, id, waiter.result)
  return waiter
}

function requestWithoutVisitor({ rules }: Site, key: CacheKey): CacheRequest | undefined {
  const request = requestForKey(rules, key)
  return request && request.basis !== 'key-and-address' ? anonymous(request) : undefined
}

/** The visitor has their answer at once, and a socket that has closed no longer tells its address. */
function withPeerRead(request: CacheRequest): CacheRequest {
  const { method, target, peer, headers } = request.head
  return {
    ...request,
    head: headWith(method, target, { address: peer.address, secure: peer.secure }, headers),
  }
}

interface RefreshOptions {
  /** The request that set it off. */
  request?: CacheRequest
  priority?: Priority
  horizon?: number
}

/**
 * Rebuilds a stored page in the background, unless that is under way: from the request that set it off, or else
 * from its key (rule 8). Undefined if only a visitor's request can fetch it.
 */
export function refresh(
  site: Site,
  page: Page,
  { request: trigger, priority = Priority.refresh, horizon }: RefreshOptions = {},
): Promise<PageResult> | undefined {
  const { key } = page
  // A visitor with cookies or credentials may be served some pages, but shapes none.
  const request = trigger?.mayUse === 'any' ? trigger : requestWithoutVisitor(site, key)
  if (!request) return undefined
  return joinFlight(site, encodeKey(key), () => ({
    priority,
    request: withPeerRead(request),
    key,
    held: page,
    horizon,
  })).result
}

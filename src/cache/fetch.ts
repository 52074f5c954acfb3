import { type Failure, type Result, UNWANTED } from '../herd/coordinator.js'
import { endOfTurn } from '../herd/end-of-turn.js'
import type { BuildControl, FlightResult } from '../herd/flights.js'
import { Body } from '../http/body.js'
import { field } from '../http/fields.js'
import { isFailure } from '../http/status.js'
import type { OriginResponse } from '../origin/exchange.js'
import type { CacheKey } from '../policy/key.js'
import type { CacheRequest } from '../policy/request.js'
import { sharedHeaders } from '../policy/shared-fetch.js'
import { freshened, validatorsOf } from '../policy/stored.js'
import { withoutValues } from '../policy/target.js'
import type { Page } from '../store/page.js'
import type { Client } from './client.js'
import { Fill, INCOMPLETE_PAGE, type SentFetch } from './fill.js'
import { mayCover, storedUnder } from './lookup.js'
import { maintenanceNotice } from './maintenance.js'
import type { Site } from './site.js'

/** Waiters hear of an answer once its body is whole, or after this long. */
export const LINGER_MS = 25

/** So many take their steps together. A herd's one fetch must not wait until all its requests have been read. */
const MANY_FLIGHTS = 16

export interface SharedFetch {
  request: CacheRequest
  key: CacheKey
  /** The copy that is to be replaced. Other members may have it even if it has left this one's store. */
  held?: Page
  onInterim?: Client['onInterim']
}

export const errorStatus = ({ status }: OriginResponse): Failure => ({
  status,
  reason: 'origin-error',
  responded: true,
})

export function isCovered(site: Site, { request, key }: SharedFetch, failure: Failure): boolean {
  return mayCover(site, storedUnder(site, request.address, key), failure)
}

/**
 * PHP's validators can outlive a change: a feed's follow only its newest post. So a copy is offered for
 * confirmation only if it is a file, or if the origin is trusted, and never once it has been purged (rules 8, 18).
 */
function validatorsFor({ isLifetimeSupplied }: CacheRequest, held: Page | undefined): string[] {
  if (!held || held.purgedAt !== undefined || held.purgeDueAt !== undefined) return []
  return !isLifetimeSupplied || held.isStatic ? validatorsOf(held.record.headers) : []
}

/** Fetches the whole page for everyone who may share it, and stores it if it may be stored. */
export async function fetchPage(
  site: Site,
  fetch: SharedFetch,
  { urgency, mayStart, isOverruled }: BuildControl,
): Promise<FlightResult<Fill>> {
  const { outage, origin, flights, recent, clock, log } = site
  const { request, key, onInterim } = fetch
  if (flights.size > MANY_FLIGHTS) await endOfTurn()
  const refusal = outage.refusal(clock.now(), (failure) => isCovered(site, fetch, failure))
  if (refusal) return { kind: 'failed', failure: refusal }

  const held = storedUnder(site, request.address, key)
  const validators = validatorsFor(request, held)
  const sent: SentFetch = {
    request,
    key,
    purpose: { request },
    isHandedOn: true,
    since: flights.purges.end,
    unsettled: [],
  }
  const reply = await origin.send(
    {
      method: 'GET',
      target: key.target,
      headers: [...sharedHeaders(request, key), ...validators],
      replayable: true,
      urgency,
      onInterim,
      mayStart() {
        // A 304 lends the stored body, which a purge made in the queue may have outdated.
        if (validators.length === 0) sent.since = flights.purges.end
        sent.unsettled = recent.unsettled(clock.now())
        return mayStart()
      },
    },
    sent.purpose,
  )
  if (reply.kind === 'upgrade') throw new Error('the origin switched protocols unasked')
  if (reply.kind === 'failed') {
    const { failure, error } = reply
    if (failure.retryIn === undefined)
      outage.failed(request.address, held !== undefined, failure, clock.now())
    if (failure !== UNWANTED)
      log.warn(
        { url: withoutValues(request.url), reason: failure.reason, cause: error?.message },
        'fetch failed',
      )
    return { kind: 'failed', failure }
  }
  if (isFailure(reply.status)) {
    const hasRetryAfter = field(reply.headers, 'retry-after') !== undefined
    outage.failed(request.address, held !== undefined, errorStatus(reply), clock.now(), hasRetryAfter)
  } else outage.succeeded()
  site.missingFiles.record(request, reply)
  if (isOverruled()) {
    reply.body.release()
    return { kind: 'failed', failure: UNWANTED }
  }
  return await receive(site, sent, reply, held ?? fetch.held, reply.status === 304 && validators.length > 0)
}

/** Judges the response to a shared fetch, and stores it if it may be. `held` is the copy that it replaces. */
export async function receive(
  site: Site,
  sent: SentFetch,
  reply: OriginResponse,
  held?: Page,
  confirmsHeld = false,
): Promise<FlightResult<Fill>> {
  const confirmed = confirmsHeld ? held : undefined
  const response = confirmed
    ? {
        ...reply,
        status: confirmed.status,
        headers: freshened(confirmed.record.headers, reply.headers),
        body: Body.of(confirmed.renditions.identity.body),
      }
    : reply
  let fill: Fill | undefined
  try {
    fill = new Fill(site, sent, response, reply.status)
    return await settle(site, fill, held, confirmed)
  } finally {
    ;(fill ?? reply).body.release()
  }
}

async function settle(site: Site, fill: Fill, held?: Page, confirmed?: Page): Promise<FlightResult<Fill>> {
  const { clock, config } = site
  const { verdict, response, sent } = fill
  const failure = isFailure(response.status) ? errorStatus(response) : undefined
  if (failure && (verdict.kind !== 'share' || isCovered(site, sent, failure))) {
    report(site, fill, failure.reason)
    failure.notice = await maintenanceNotice(site, fill)
    return { kind: 'failed', failure, value: fill }
  }
  if (verdict.kind === 'refuse') {
    report(site, fill, verdict.reason)
    if (held && verdict.reason !== 'other-location') evict(site, held)
    return { kind: 'private', reason: verdict.reason, value: fill }
  }

  const finished = fill.store(verdict, confirmed).then((result): Result => {
    // A `no-cache` copy stays with this member, so it replaces nobody else's.
    const isPrivate = result.kind === 'private' || (fill.page?.mustValidate && !held?.mustValidate)
    if (isPrivate && held) evict(site, held)
    const shortfall =
      result.kind === 'failed' ? result.failure.reason : result.kind === 'private' ? result.reason : undefined
    report(site, fill, verdict.kind === 'validate' ? verdict.reason : shortfall)
    return result
  })
  // Most bodies are whole by now, and are spared the wait's promises.
  if (fill.body.state === 'arriving') await linger(site, fill)
  if (fill.body.state === 'arriving') fill.body.limitUnread(clock, config.origin.timeout)
  else {
    const result = await finished
    // The visitor who asked gets what PHP sent, as with a 5xx: a health check or a callback may well be empty.
    if (result.kind === 'failed')
      return result.failure === INCOMPLETE_PAGE ? { ...result, value: fill } : result
  }
  return verdict.kind === 'share'
    ? { kind: 'shared', value: fill, finished }
    : { kind: 'private', reason: verdict.reason, value: fill }
}

async function linger(site: Site, { body, needsWholeHtml, sent }: Fill): Promise<void> {
  // A head alone is no answer yet: if the origin stalls after it, another fetch can still serve the waiters.
  await body.begun()
  // Once its start has been sent, a page that proves incomplete can no longer be replaced by the stored copy.
  const awaitsEnd = needsWholeHtml && isCovered(site, sent, INCOMPLETE_PAGE)
  await body.linger(site.clock, awaitsEnd ? site.config.origin.lockTimeout : LINGER_MS)
}

/** The page has gone or turned private, so its old copy goes, from every member (rule 13). */
function evict({ store, coordinator, log }: Site, page: Page): void {
  store.remove(page)
  if (!coordinator.shares) return
  coordinator
    .purge({ hard: true, addresses: [page.address], onlyId: page.id })
    .catch((err) => log.error({ err }, 'eviction failed'))
}

function report(
  { log, ranking, meter, clock, plugin }: Site,
  fill: Fill,
  unsharedReason: string | undefined,
): void {
  const { request, purpose } = fill.sent
  const url = unsharedReason ? withoutValues(request.url) : request.url
  const ms = fill.page?.buildMs ?? fill.response.delay
  const demand = ranking.fetched(url, clock.now(), ms, isFailure(fill.response.status))
  if (!unsharedReason) demand.shared = true
  meter.judged(request, fill.response.status, unsharedReason, ms)
  const { page } = fill
  meter.built(
    purpose,
    {
      status: fill.response.status,
      kept:
        page && !unsharedReason
          ? { source: page.source, ms: page.expiry.freshUntil - page.bornAt }
          : undefined,
      lacksPlugin: plugin.status?.state === 'missing',
    },
    ms,
  )
  log.info({ url, status: fill.wireStatus, ms, shared: !unsharedReason, reason: unsharedReason }, 'rebuild')
}

import type { Failure, Result } from '../herd/coordinator.js'
import { coversFailure } from '../herd/expiry.js'
import type { Landing } from '../herd/flights.js'
import type { Urgency } from '../herd/governor.js'
import type { Mark } from '../herd/purge.js'
import { Body } from '../origin/body.js'
import { type OriginRequest, type OriginResponse, UNWANTED, unsent } from '../origin/exchange.js'
import { sharedHeaders } from '../policy/forwarding.js'
import { isFailure, judgeResponse, mustAskAgain } from '../policy/lifetime.js'
import { type Ask, urlOf } from '../policy/request.js'
import { freshened, validatorsOf } from '../policy/stored.js'
import { withoutValues } from '../policy/target.js'
import type { Page } from '../store/page.js'
import { Arrival } from './arrival.js'
import type { Context } from './context.js'
import { storedUnder } from './lookup.js'

/** Waiters hear of an answer once its body is whole, or after this long. */
export const LINGER_MS = 25

export interface Fetch {
  ask: Ask
  key: string
  urgency: Urgency
  mayStart?(): boolean
  /** Whether a parallel fetch has found meanwhile that the page cannot be shared. */
  isOverruled?(): boolean
  onInterim?: OriginRequest['onInterim']
}

export function isCovered(context: Context, address: string, key: string, failure: Failure): boolean {
  const held = storedUnder(context, address, key)
  return held !== undefined && coversFailure(held.expiry, context.clock.now(), failure.responded)
}

/** Fetches the whole page for everyone who may share it, and stores it if it may be stored. */
export async function fetchPage(
  context: Context,
  { ask, key, urgency, mayStart, isOverruled, onInterim }: Fetch,
): Promise<Landing<Arrival>> {
  const { outage, origin, flights, clock, log } = context
  const refusal = outage.refusal(clock.now(), (failure) => isCovered(context, ask.address, key, failure))
  if (refusal) return { kind: 'failed', failure: refusal }

  const held = storedUnder(context, ask.address, key)
  // A feed's ETag outlives the deletion of a post, so a purged copy is not offered for confirmation.
  const validators = held && held.purgedAt === undefined ? validatorsOf(held.record.headers) : []
  let since = flights.purges.end
  const reply = await origin.send({
    method: 'GET',
    target: ask.target,
    headers: [...sharedHeaders(ask), ...validators],
    // A page that resets its connections would use up every kept-alive one, a replay at a time.
    replayable: !outage.hasFailed(ask.address),
    urgency,
    onInterim,
    mayStart() {
      // A 304 lends the stored body, which a purge made in the queue may have outdated.
      if (validators.length === 0) since = flights.purges.end
      return mayStart?.() ?? true
    },
  })
  if (reply.kind === 'upgrade') throw new Error('the origin switched protocols unasked')
  if (reply.kind === 'failed') {
    const { failure, error } = reply
    if (failure.retryIn === undefined) outage.failed(ask.address, held !== undefined, failure, clock.now())
    if (failure.reason !== UNWANTED)
      log.warn(
        { url: withoutValues(urlOf(ask)), reason: failure.reason, cause: error?.message },
        'fetch failed',
      )
    return { kind: 'failed', failure }
  }
  if (isFailure(reply.status)) outage.failed(ask.address, held !== undefined, errorStatus(reply), clock.now())
  else outage.succeeded()
  if (isOverruled?.()) {
    reply.body.release()
    return { kind: 'failed', failure: unsent(503, UNWANTED).failure }
  }
  return receive(context, ask, key, reply, since, held, reply.status === 304 && validators.length > 0)
}

export const errorStatus = ({ status }: OriginResponse): Failure => ({
  status,
  reason: 'origin-error',
  responded: true,
})

/** Judges the origin's response to a request that told it nothing personal. `held` is the copy that it replaces. */
export async function receive(
  context: Context,
  ask: Ask,
  key: string,
  reply: OriginResponse,
  since: Mark,
  held?: Page,
  confirmsHeld = false,
): Promise<Landing<Arrival>> {
  const confirmed = confirmsHeld ? held : undefined
  const response = confirmed
    ? {
        ...reply,
        status: confirmed.status,
        headers: freshened(confirmed.record.headers, reply.headers),
        body: Body.of(confirmed.renditions.identity.body),
      }
    : reply
  const verdict = judgeResponse(ask, response)
  const arrival = new Arrival(context, ask, response, verdict, since, reply.status)
  const landing = await land(context, ask, key, arrival, held, confirmed)
  arrival.body.release()
  return landing
}

async function land(
  context: Context,
  ask: Ask,
  key: string,
  arrival: Arrival,
  held?: Page,
  confirmed?: Page,
): Promise<Landing<Arrival>> {
  const { unshared, clock } = context
  const { verdict, response } = arrival
  const failure = isFailure(response.status) ? errorStatus(response) : undefined
  if (failure && (verdict.kind !== 'share' || isCovered(context, ask.address, key, failure))) {
    report(context, ask, arrival, failure.reason)
    return { kind: 'failed', failure, value: arrival }
  }
  if (verdict.kind === 'refuse') {
    const { reason } = verdict
    report(context, ask, arrival, reason)
    if (held) evict(context, held)
    return { kind: 'private', reason, value: mustAskAgain(ask, response) ? undefined : arrival }
  }

  const finished = arrival.store(verdict, confirmed).then((result): Result => {
    if (result.kind === 'private') {
      unshared.remember(key, result.reason, clock.now())
      if (held) evict(context, held)
    } else if (result.kind === 'built' && verdict.kind === 'share') unshared.forget(key)
    const shortfall =
      result.kind === 'failed' ? result.failure.reason : result.kind === 'private' ? result.reason : undefined
    report(context, ask, arrival, verdict.kind === 'validate' ? verdict.reason : shortfall)
    return result
  })
  // A head alone is no answer yet: if the origin stalls after it, another fetch can still serve the waiters.
  await arrival.body.begun()
  await arrival.body.linger(clock, LINGER_MS)
  const early = arrival.body.state === 'arriving' ? undefined : await finished
  if (early?.kind === 'failed') return early
  return verdict.kind === 'share'
    ? { kind: 'shared', value: arrival, finished }
    : { kind: 'private', reason: verdict.reason, value: arrival }
}

/** The page has gone or turned private, so its old copy goes, from every member (rule 13). */
function evict({ store, coordinator, log }: Context, page: Page): void {
  store.remove(page)
  if (!coordinator.shares) return
  coordinator
    .purge({ hard: true, addresses: [page.address], onlyId: page.id })
    .catch((err) => log.error({ err }, 'eviction failed'))
}

function report(
  { log, ranking, clock }: Context,
  ask: Ask,
  arrival: Arrival,
  unsharedReason: string | undefined,
): void {
  const now = clock.now()
  const url = unsharedReason ? withoutValues(urlOf(ask)) : urlOf(ask)
  const ms = arrival.page?.record.buildMs ?? arrival.response.delay
  const demand = ranking.fetched(url, now, ms, isFailure(arrival.response.status))
  if (!unsharedReason) demand.shared = true
  log.info(
    { url, status: arrival.wireStatus, ms, shared: !unsharedReason, reason: unsharedReason },
    'rebuild',
  )
}

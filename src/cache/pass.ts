import { UNWANTED } from '../herd/coordinator.js'
import { isEventStream } from '../http/content.js'
import { field } from '../http/fields.js'
import type { Form } from '../http/form.js'
import { isFailure, isRead, isSafeMethod } from '../http/status.js'
import type { OriginResponse } from '../origin/exchange.js'
import { buyerCookie } from '../policy/buyer-cookie.js'
import { passHeaders, visitorAddress } from '../policy/forwarding.js'
import { judgeResponse } from '../policy/lifetime.js'
import { placesOrder, submitsOrder } from '../policy/order.js'
import type { CacheRequest } from '../policy/request.js'
import type { Standing } from '../policy/request-class.js'
import { isPlain } from '../policy/shared-fetch.js'
import { withoutValues } from '../policy/target.js'
import { type Answer, EMPTY, finish, relayedAnswer } from './answer.js'
import type { CacheStatus } from './cache-status.js'
import type { Client } from './client.js'
import { failureAnswer, gatewayErrorPage } from './error-page.js'
import { errorStatus, receive } from './fetch.js'
import type { SentFetch } from './fill.js'
import { guestCopy } from './guest-copy.js'
import type { KeyOutcome } from './hit-for-pass.js'
import { invalidate } from './invalidate.js'
import type { Pass } from './lookup.js'
import { readAheadRoom, type Site } from './site.js'
import { PRIORITY_OF, workFor } from './work.js'

/** A visitor gets the head of a pass once its body is whole, or after this long. */
export const PASS_LINGER_MS = 5

/** Whether an order was taken is read from its answer, which is small. */
const ORDER_LINGER_MS = 1000

/** Sends a request to the origin as it was sent, for its visitor alone. */
export async function pass(
  site: Site,
  request: CacheRequest,
  client: Client,
  step: Pass,
  standing: Standing & { buyer?: string },
  form: Form | undefined,
): Promise<Answer> {
  const { origin, outage, clock, flights, ranking, recent, hitForPass } = site
  const { method, target, upgrade, hasBody } = request.head
  const { reason, id } = step
  const since = flights.purges.end
  let unsettled: SentFetch['unsettled'] = []
  const urgency = workFor(site, request, PRIORITY_OF[standing.class])
  urgency.buyer = standing.buyer
  const isOrder = placesOrder(request, standing)
  let hasLeft = false
  client.onLeave(() => {
    hasLeft = true
    // Nothing is started for a visitor who has left, but an order is: after those who still wait (rule 15).
    if (isOrder && !client.upload?.crowdsQueue) urgency.onDefer?.()
    else urgency.onWithdraw?.()
  })
  const reply = await origin.send(
    {
      method,
      target,
      headers: passHeaders(request),
      visitor: origin.root && visitorAddress(request),
      upload: client.upload,
      upgrade,
      replayable: isRead(method) && !hasBody && !request.bypass?.changesState,
      urgency,
      mayStart() {
        unsettled = recent.unsettled(clock.now())
        return !hasLeft || isOrder
      },
      onInterim: client.onInterim,
    },
    { request, unsharedReason: reason, form },
  )
  const forward = `fwd=${reason === 'method' ? 'method' : 'bypass'}`
  const url = withoutValues(request.url)
  if (reply.kind === 'failed') {
    const { failure, error } = reply
    if (id) hitForPass.record(id, reply, clock.now())
    if (failure !== UNWANTED)
      site.log.warn(
        { url, class: standing.class, reason: failure.reason, cause: error?.message },
        'pass failed',
      )
    return (await guestCopy(site, request, failure)) ?? failureAnswer(site, request, failure, forward)
  }
  const cacheStatus: CacheStatus = { outcome: 'pass', parameters: forward, detail: reason }
  if (reply.kind === 'upgrade')
    return { ...finish(101, reply.headers, undefined, EMPTY, cacheStatus), tunnel: reply.socket }

  const { status, headers, body } = reply
  if (!isFailure(status)) outage.succeeded()
  ranking.fetched(url, reply.receivedAt, reply.delay, isFailure(status))
  site.missingFiles.record(request, reply)
  site.plugin.answered(request, headers, reply.receivedAt)
  const failure = isFailure(status) ? errorStatus(reply) : undefined
  const cover =
    failure &&
    ((await guestCopy(site, request, failure)) ?? gatewayErrorPage(site, request, failure, forward))
  if (cover) {
    body.release()
    return cover
  }
  // Most bodies are whole by now, and are spared the wait's promises.
  if (body.state === 'arriving' && !isEventStream(headers))
    await body.linger(clock, submitsOrder(request) ? ORDER_LINGER_MS : PASS_LINGER_MS)
  const relayed = [...headers, ...buyerCookie(request, headers, clock.wall())]
  const answer = relayedAnswer(request, status, relayed, body, cacheStatus, clock) as Answer
  const outcome = id || request.mayUse === 'public' ? outcomeOf(request, reply, reason) : undefined
  if (id && outcome) hitForPass.record(id, outcome, reply.receivedAt)
  // A copy that stayed in this visitor's coding would not suit the next.
  if (outcome?.kind === 'shared' && isPlain(request) && field(headers, 'content-encoding') === undefined) {
    const sent = { request, key: request.key, purpose: { request }, isHandedOn: false, since, unsettled }
    receive(site, sent, reply).catch((err) => site.log.error({ err }, 'storing failed'))
  } else {
    if (reason !== 'too-large') body.readAhead(readAheadRoom(site))
    body.release()
  }
  if (!isSafeMethod(method) && status < 400) await invalidate(site, request, reply)
  return answer
}

/** What a pass's answer shows about sharing its page. A part of it, or a 304, shows nothing. */
function outcomeOf(request: CacheRequest, reply: OriginResponse, reason: string): KeyOutcome | undefined {
  if (reason === 'too-large' || reply.status === 206 || reply.status === 304) return undefined
  if (isFailure(reply.status)) return { kind: 'failed', failure: errorStatus(reply) }
  // That the origin lets this visitor in does not show that it would let a shared fetch in.
  if (reason === 'denied') return undefined
  const verdict = judgeResponse(request, reply)
  return verdict.kind === 'share' ? { kind: 'shared' } : { kind: 'private', reason: verdict.reason }
}

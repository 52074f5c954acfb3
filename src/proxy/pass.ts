import { Priority } from '../herd/governor.js'
import type { Mark } from '../herd/purge.js'
import { type OriginResponse, UNWANTED } from '../origin/exchange.js'
import { field } from '../policy/fields.js'
import { isPlain, passHeaders } from '../policy/forwarding.js'
import { isEventStream, isFailure, judgeResponse } from '../policy/lifetime.js'
import { type Ask, askAt, keyOf, urlOf } from '../policy/request.js'
import { readTarget, withoutValues } from '../policy/target.js'
import { type Answer, EMPTY, errorAnswer, finish, type Note, relayedAnswer } from './answer.js'
import type { Context, Visit } from './context.js'
import { errorStatus, receive } from './fetch.js'

/** A visitor gets the head of a pass once its body is whole, or after this long. */
export const PASS_LINGER_MS = 5

const INVALIDATION_PATIENCE_MS = 250
const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE'])

/**
 * Sends a request to the origin as it was sent, for its visitor alone. `rememberedKey` is given when the
 * request could have shared, had the page's last answer allowed it.
 */
export async function pass(
  context: Context,
  ask: Ask,
  visit: Visit,
  reason: string,
  rememberedKey?: string,
): Promise<Answer> {
  const { origin, outage, clock, flights, ranking } = context
  const { method, target, upgrade, hasBody } = ask.head
  const since = flights.purges.end
  const reply = await origin.send({
    method,
    target,
    headers: passHeaders(ask),
    upload: visit.upload,
    upgrade,
    replayable: (method === 'GET' || method === 'HEAD') && !hasBody && !ask.objection?.changesState,
    urgency: { priority: ask.objection ? Priority.pass : Priority.miss },
    // An order that was sent is placed, even if its buyer has closed the tab.
    mayStart: () => !SAFE_METHODS.has(method) || !visit.isGone(),
    onInterim: visit.onInterim,
  })
  const forward = `fwd=${reason === 'method' ? 'method' : 'bypass'}`
  const url = withoutValues(urlOf(ask))
  if (reply.kind === 'failed') {
    const { failure, error } = reply
    if (rememberedKey) context.unshared.failed(rememberedKey, failure)
    if (failure.reason !== UNWANTED)
      context.log.warn({ url, reason: failure.reason, cause: error?.message }, 'pass failed')
    return errorAnswer(method, failure, forward, clock.now())
  }
  const note: Note = { outcome: 'pass', parameters: forward, detail: reason }
  if (reply.kind === 'upgrade')
    return { ...finish(101, reply.headers, undefined, EMPTY, note), tunnel: reply.socket }

  if (!isFailure(reply.status)) outage.succeeded()
  ranking.fetched(url, reply.receivedAt, reply.delay, isFailure(reply.status))
  if (!isEventStream(reply.headers)) await reply.body.linger(clock, PASS_LINGER_MS)
  const learnsFrom = rememberedKey ?? (ask.mayUse === 'public' ? keyOf(ask) : undefined)
  const response = relayedAnswer(ask, reply.status, reply.headers, reply.body, note, clock.now()) as Answer
  if (learnsFrom === undefined || !learn(context, ask, learnsFrom, reply, since)) reply.body.release()
  if (!SAFE_METHODS.has(method) && reply.status < 400) await invalidate(context, ask, reply)
  return response
}

/** Keeps the memory of an unshared page true. Returns whether it has taken charge of storing the response. */
function learn(context: Context, ask: Ask, key: string, reply: OriginResponse, since: Mark): boolean {
  const { unshared, log } = context
  const { status, receivedAt } = reply
  const memory = unshared.recall(key, receivedAt)
  if (memory?.kind === 'large' || status === 206 || status === 304) return false
  const verdict = judgeResponse(ask, reply)
  if (ask.mayUse === 'any') {
    if (isFailure(status)) unshared.failed(key, errorStatus(reply))
    else if (verdict.kind === 'share') unshared.forget(key)
    else unshared.remember(key, verdict.reason, receivedAt)
  }
  if (verdict.kind !== 'share' || isFailure(status) || !isPlain(ask)) return false
  // A copy that stays in this visitor's coding would not suit the next.
  if (field(reply.headers, 'content-encoding') !== undefined) return false
  receive(context, ask, key, reply, since).catch((err) => log.error({ err }, 'storing failed'))
  return true
}

/** RFC 9111 §4.4, within rule 7: only pages of the same host, and only lifetimes that the origin declared. */
async function invalidate(
  { rules, coordinator, clock, log }: Context,
  ask: Ask,
  reply: OriginResponse,
): Promise<void> {
  const own = readTarget(rules, ask.host, ask.hostname, ask.target)
  const addresses = own.objection ? [] : [ask.address]
  for (const name of ['location', 'content-location']) {
    const named = askAt(ask, field(reply.headers, name))
    if (named?.hostname === ask.hostname && !named.objection) addresses.push(named.address)
  }
  if (addresses.length === 0) return
  // The visitor's next request should see it, but a stuck worker must not hold up a checkout.
  await new Promise<void>((resolve) => {
    const cancel = clock.after(INVALIDATION_PATIENCE_MS, resolve)
    coordinator
      .purge({ hard: true, onlyVolatile: true, addresses })
      .catch((err) => log.error({ err }, 'invalidation failed'))
      .finally(() => resolve(cancel()))
  })
}

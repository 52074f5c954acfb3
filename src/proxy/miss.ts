import { coversFailure } from '../herd/expiry.js'
import type { Landing } from '../herd/flights.js'
import { Priority } from '../herd/governor.js'
import { purgedSince } from '../herd/purge.js'
import { isNotModified, notModifiedHeaders } from '../policy/conditional.js'
import { field, without } from '../policy/fields.js'
import { type Ask, wishOf } from '../policy/request.js'
import { isCompressible, publicHeaders, sparingRemovedCookies, withOwnParameters } from '../policy/stored.js'
import { varySignature } from '../policy/vary.js'
import { flightKey, Page } from '../store/page.js'
import type { Arrival } from './arrival.js'
import type { Context, Visit } from './context.js'
import { fetchPage } from './fetch.js'
import { variantFor } from './lookup.js'
import { pageJob, refresh } from './page-job.js'
import { pass } from './pass.js'
import {
  ageOf,
  EMPTY,
  errorResponse,
  finish,
  hitNote,
  type Note,
  pageResponse,
  type Response,
  relayedResponse,
  wholeResponse,
} from './response.js'

/** A visitor boards another flight when one brings the wrong variant, or a page that was purged before they came. */
const MAX_FLIGHTS = 4

/** Answers a request that may share, and that the store could not answer at once. */
export async function miss(context: Context, ask: Ask, visit: Visit): Promise<Response> {
  const { store, flights, clock, unshared } = context
  const { method, headers } = ask.head
  const wish = wishOf(ask)
  if (wish === 'only-if-cached')
    return errorResponse(method, { status: 504, reason: 'only-if-cached' }, '', clock.now())
  if (wish === 'no-store') return pass(context, ask, visit, 'request-no-store')

  const arrivedAt = flights.purges.end
  let knownVary: readonly string[] | undefined
  for (let boarded = 0; boarded < MAX_FLIGHTS; boarded++) {
    const now = clock.now()
    const pages = store.peek(ask.address)
    const held = variantFor(context, pages, ask)
    if (held && now < held.expiry.staleUntil) return pageResponse(held, ask, hitNote(held, now), now)
    const sibling = pages.find((page) => page.isFor(ask))
    const key = flightKey(ask, varySignature(ask, knownVary ?? sibling?.varyNames ?? []))
    const forward = held ? 'stale' : sibling ? 'vary-miss' : 'uri-miss'

    const memory = unshared.recall(key, now)
    const partial = method === 'HEAD' || field(headers, 'range') !== undefined
    const asSent = memory?.kind === 'large' ? partial : memory && !held?.mustValidate
    if (memory && asSent) return pass(context, ask, visit, memory.reason, key)

    const { onInterim } = visit
    // A copy that needs validation is confirmed for one visitor at a time (rule 4).
    const { landing: pending, first } =
      memory && held?.mustValidate
        ? {
            landing: fetchPage(context, { ask, key, urgency: { priority: Priority.miss }, onInterim }),
            first: true,
          }
        : flights.join(key, Priority.miss, () => pageJob(context, { key, request: ask, held, onInterim }))
    const landing = await pending
    const boarding = { context, ask, visit, key, forward, first }
    if (landing.kind !== 'shared') return unsharedAnswer(boarding, landing)

    const { value } = landing
    const signature = value instanceof Page ? value.record.varySignature : value.varySignature
    if (varySignature(ask, value.varyNames) !== signature) knownVary = value.varyNames
    else if (value instanceof Page) return adoptedAnswer(boarding, value)
    else if (first || !purgedSince(value.since, value.labels, arrivedAt))
      return arrivalAnswer(boarding, value)
  }
  return pass(context, ask, visit, 'uncacheable')
}

interface Boarding {
  context: Context
  ask: Ask
  visit: Visit
  key: string
  /** Cache-Status's reason for going to the origin. */
  forward: string
  /** Whether the fetch was made from this visitor's request. */
  first: boolean
}

function adoptedAnswer({ context, ask, forward }: Boarding, page: Page): Response {
  const now = context.clock.now()
  context.ranking.ofPage(page, now)
  if (now >= page.expiry.freshUntil) refresh(context, page)
  const note: Note = { outcome: 'collapsed', parameters: `fwd=${forward}; collapsed`, detail: 'from-peer' }
  // One that was already there is a hit for the proxy as a whole.
  return pageResponse(page, ask, now - page.receivedAt > page.record.buildMs ? hitNote(page, now) : note, now)
}

function unsharedAnswer(boarding: Boarding, landing: Exclude<Landing<Arrival | Page>, { kind: 'shared' }>) {
  const { context, ask, visit, key, forward, first } = boarding
  const now = context.clock.now()
  const own = first ? (landing.value as Arrival | undefined) : undefined
  if (landing.kind === 'private') {
    const { reason } = landing
    context.unshared.remember(key, reason === 'too-large' ? 'large' : 'private', reason, now)
    return own ? arrivalAnswer(boarding, own, reason) : pass(context, ask, visit, reason, key)
  }
  const { failure } = landing
  // Failures must go back through flights, which hold the herd.
  if (failure.retryIn === undefined) context.unshared.forget(key)
  const parameters = `fwd=${forward}${failure.responded ? `; fwd-status=${failure.status}` : ''}${first ? '' : '; collapsed'}`
  const cover = variantFor(context, context.store.peek(ask.address), ask)
  if (cover && coversFailure(cover.expiry, now, failure.responded)) {
    return pageResponse(cover, ask, { outcome: 'stale', parameters, detail: 'stale-if-error' }, now)
  }
  return own
    ? arrivalAnswer(boarding, own, failure.reason)
    : errorResponse(ask.head.method, failure, parameters, now)
}

/** `unsharedReason` is set if the answer is for this visitor alone. */
async function arrivalAnswer(
  boarding: Boarding,
  arrival: Arrival,
  unsharedReason?: string,
): Promise<Response> {
  const { context, ask, visit, key, forward, first } = boarding
  const { method, notable } = ask.head
  const { response, verdict, body } = arrival
  const { status } = response
  if (ask.conditions && method === 'GET' && status === 200 && field(notable, 'range') !== undefined) {
    // A part can only be cut from a whole.
    const endless = verdict.kind === 'refuse' && verdict.reason === 'event-stream'
    if (!endless && typeof (await arrival.collect()) === 'string')
      return pass(context, ask, visit, 'too-large', key)
  }

  const now = context.clock.now()
  const lifetime = verdict.kind === 'share' && !unsharedReason ? verdict.lifetime : undefined
  const fits = !arrival.isTooLarge
  const stored = !unsharedReason && (body.state === 'arriving' ? fits : arrival.page?.checked !== undefined)
  const note: Note = {
    outcome: first ? 'miss' : 'collapsed',
    parameters: `fwd=${forward}; fwd-status=${arrival.wireStatus}${first ? (stored ? '; stored' : '') : '; collapsed'}`,
    detail: unsharedReason ?? (fits ? lifetime?.source : 'too-large'),
  }
  const withheld = first ? arrival.withheld : []
  if (arrival.page) return pageResponse(arrival.page, ask, note, now, withheld)

  let headers = [...withOwnParameters(ask, status, arrival.headers), ...withheld]
  if (lifetime) {
    const length = without(headers, (name) => name !== 'content-length')
    const age = ageOf(response.receivedAt - lifetime.age, now)
    headers = [...publicHeaders(headers, isCompressible(headers)), ...length, 'Age', String(age)]
    note.parameters += `; ttl=${Math.floor(lifetime.fresh / 1000)}`
  } else headers = [...sparingRemovedCookies(ask, headers)]

  const { whole } = body
  if (whole)
    return wholeResponse(
      ask,
      status,
      without(headers, (name) => name === 'content-length'),
      whole,
      note,
      now,
    )
  if (ask.conditions && isNotModified(notable, status, headers, now)) {
    return finish(304, notModifiedHeaders(headers), undefined, EMPTY, note)
  }
  return relayedResponse(ask, status, headers, body, note, now) ?? pass(context, ask, visit, 'too-large', key)
}

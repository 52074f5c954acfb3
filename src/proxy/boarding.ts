import { coversFailure } from '../herd/expiry.js'
import type { Landing } from '../herd/flights.js'
import { field, without } from '../policy/fields.js'
import type { Ask } from '../policy/request.js'
import { isCompressible, publicHeaders, sparingRemovedCookies, withOwnParameters } from '../policy/stored.js'
import type { Page } from '../store/page.js'
import {
  type Answer,
  errorAnswer,
  type Note,
  notModifiedAnswer,
  relayedAnswer,
  wholeAnswer,
} from './answer.js'
import type { Arrival } from './arrival.js'
import type { Context, Visit } from './context.js'
import { variantFor } from './lookup.js'
import { ageOf, hitNote, pageAnswer } from './page-answer.js'
import { refresh } from './page-job.js'
import { pass } from './pass.js'

/** A visitor's wait for one flight. */
export interface Boarding {
  context: Context
  ask: Ask
  visit: Visit
  key: string
  /** Cache-Status's reason for going to the origin. */
  forward: string
  /** Whether the fetch was made from this visitor's request. */
  first: boolean
}

export function adoptedAnswer({ context, ask, forward }: Boarding, page: Page): Answer {
  const now = context.clock.now()
  context.ranking.ofPage(page, now)
  if (now >= page.expiry.freshUntil) refresh(context, page)
  const note: Note = { outcome: 'collapsed', parameters: `fwd=${forward}; collapsed`, detail: 'from-peer' }
  // One that was already there is a hit for the proxy as a whole.
  return pageAnswer(page, ask, now - page.receivedAt > page.record.buildMs ? hitNote(page, now) : note, now)
}

export function unsharedAnswer(
  boarding: Boarding,
  landing: Exclude<Landing<Arrival | Page>, { kind: 'shared' }>,
) {
  const { context, ask, visit, key, forward, first } = boarding
  const now = context.clock.now()
  const own = first ? (landing.value as Arrival | undefined) : undefined
  if (landing.kind === 'private') {
    const { reason } = landing
    context.unshared.remember(key, reason, now)
    return own ? arrivalAnswer(boarding, own, reason) : pass(context, ask, visit, reason, key)
  }
  const { failure } = landing
  context.unshared.failed(key, failure)
  const parameters = `fwd=${forward}${failure.responded ? `; fwd-status=${failure.status}` : ''}${first ? '' : '; collapsed'}`
  const cover = variantFor(context, context.store.peek(ask.address), ask)
  if (cover && coversFailure(cover.expiry, now, failure.responded)) {
    return pageAnswer(cover, ask, { outcome: 'stale', parameters, detail: 'stale-if-error' }, now)
  }
  return own
    ? arrivalAnswer(boarding, own, failure.reason)
    : errorAnswer(ask.head.method, failure, parameters, now)
}

/** `unsharedReason` is set if the answer is for this visitor alone. */
export async function arrivalAnswer(
  boarding: Boarding,
  arrival: Arrival,
  unsharedReason?: string,
): Promise<Answer> {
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
  if (arrival.page) return pageAnswer(arrival.page, ask, note, now, withheld)

  let headers = [...withOwnParameters(ask, status, arrival.headers), ...withheld]
  if (lifetime) {
    const lengthField = without(headers, (name) => name !== 'content-length')
    const age = ageOf(response.receivedAt - lifetime.age, now)
    headers = [...publicHeaders(headers, isCompressible(headers)), ...lengthField, 'Age', String(age)]
    note.parameters += `; ttl=${Math.floor(lifetime.fresh / 1000)}`
  } else headers = [...sparingRemovedCookies(ask, headers)]

  const { whole } = body
  if (whole)
    return wholeAnswer(
      ask,
      status,
      without(headers, (name) => name === 'content-length'),
      whole,
      note,
      now,
    )
  return (
    notModifiedAnswer(ask, status, headers, note, now) ??
    relayedAnswer(ask, status, headers, body, note, now) ??
    pass(context, ask, visit, 'too-large', key)
  )
}

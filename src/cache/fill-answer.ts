import { isEventStream } from '../http/content.js'
import { type Fields, field, without, withoutLength } from '../http/fields.js'
import type { CacheRequest } from '../policy/request.js'
import { isCompressible, publicHeaders, sparingRemovedCookies, withOwnParameters } from '../policy/stored.js'
import { type Answer, keeping, notModifiedAnswer, relayedAnswer, wholeAnswer } from './answer.js'
import { type CacheStatus, forwarded } from './cache-status.js'
import type { Fill } from './fill.js'
import { ageOf, pageAnswer } from './page-answer.js'
import { readAheadRoom, type Site } from './site.js'

interface Delivery {
  forward: string
  /** Whether the fetch was made from this visitor's request. */
  first: boolean
  /** Set if the answer is for this visitor alone. */
  unsharedReason: string | undefined
}

function answerNow(site: Site, request: CacheRequest, fill: Fill, delivery: Delivery): Answer | undefined {
  const { forward, first, unsharedReason } = delivery
  const { response, verdict, body } = fill
  const { status } = response
  const now = site.clock.now()
  const lifetime = verdict.kind === 'share' && !unsharedReason ? verdict.lifetime : undefined
  const fits = !fill.isTooLarge
  const stored = !unsharedReason && fill.isStored
  const cacheStatus: CacheStatus = {
    outcome: first ? 'miss' : 'collapsed',
    parameters: `${forwarded(forward, fill.wireStatus, !first)}${first && stored ? '; stored' : ''}`,
    detail: unsharedReason ?? (fits ? lifetime?.source : 'too-large'),
  }
  const withheld = first ? fill.withheld : []
  if (fill.page) return pageAnswer(fill.page, request, cacheStatus, now, withheld)

  let headers: Fields = [...withOwnParameters(request, status, fill.headers), ...withheld]
  if (lifetime) {
    // With a length, a page that proves incomplete at its last byte would already look whole.
    const length = fill.needsWholeHtml && fits ? [] : without(headers, (name) => name !== 'content-length')
    const age = ageOf(response.receivedAt - lifetime.age, now)
    headers = [...publicHeaders(headers, isCompressible(headers)), ...length, 'Age', String(age)]
    cacheStatus.parameters += `; ttl=${Math.floor(lifetime.fresh / 1000)}`
  } else headers = sparingRemovedCookies(request, headers)

  const { whole } = body
  if (whole) return keeping(whole, wholeAnswer(request, status, withoutLength(headers), whole, cacheStatus))
  const answer =
    notModifiedAnswer(request, status, headers, cacheStatus) ??
    relayedAnswer(request, status, headers, body, cacheStatus, site.clock)
  if (unsharedReason) body.readAhead(readAheadRoom(site))
  return answer
}

/** A visitor's answer from a fill. Undefined if it is too large to give them what they asked for. */
export function fillAnswer(
  site: Site,
  request: CacheRequest,
  fill: Fill,
  delivery: Delivery,
): Answer | undefined | Promise<Answer | undefined> {
  const { method, notable } = request.head
  const wantsPart = request.conditions !== '' && method === 'GET' && field(notable, 'range') !== undefined
  // If it proved too large it would be asked for again, and a single-use link would be spent by then.
  const isOwnLink = delivery.unsharedReason !== undefined && request.hasUnlistedParameter
  if (!wantsPart || isOwnLink || fill.response.status !== 200 || isEventStream(fill.headers))
    return answerNow(site, request, fill, delivery)
  // A part can only be cut from a whole.
  const { timeout } = site.config.origin
  fill.body.limitUnread(site.clock, timeout)
  return new Promise((resolve) => {
    let isLate = false
    const cancel = site.clock.after(timeout, () => {
      isLate = true
      resolve(undefined)
    })
    fill.collect().then((chunks) => {
      cancel()
      if (!isLate) resolve(typeof chunks === 'string' ? undefined : answerNow(site, request, fill, delivery))
    })
  })
}

import { Priority } from '../herd/governor.js'
import { purgedSince } from '../herd/purge.js'
import { field } from '../policy/fields.js'
import { type Ask, wishOf } from '../policy/request.js'
import { varySignature } from '../policy/vary.js'
import { flightKey, Page } from '../store/page.js'
import { type Answer, errorAnswer } from './answer.js'
import { adoptedAnswer, arrivalAnswer, unsharedAnswer } from './boarding.js'
import type { Context, Visit } from './context.js'
import { fetchPage } from './fetch.js'
import { variantFor } from './lookup.js'
import { hitNote, pageAnswer } from './page-answer.js'
import { pageJob } from './page-job.js'
import { pass } from './pass.js'

/** A visitor boards another flight when one brings the wrong variant, or a page that was purged before they came. */
const MAX_FLIGHTS = 4

/** Answers a request that may share, and that the store could not answer at once. */
export async function miss(context: Context, ask: Ask, visit: Visit): Promise<Answer> {
  const { store, flights, clock, unshared } = context
  const { method, headers } = ask.head
  const wish = wishOf(ask)
  if (wish === 'only-if-cached')
    return errorAnswer(method, { status: 504, reason: 'only-if-cached' }, '', clock.now())
  if (wish === 'no-store') return pass(context, ask, visit, 'request-no-store')

  const arrivedAt = flights.purges.end
  let knownVary: readonly string[] | undefined
  for (let boarded = 0; boarded < MAX_FLIGHTS; boarded++) {
    const now = clock.now()
    const pages = store.peek(ask.address)
    const held = variantFor(context, pages, ask)
    if (held && now < held.expiry.staleUntil) return pageAnswer(held, ask, hitNote(held, now), now)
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

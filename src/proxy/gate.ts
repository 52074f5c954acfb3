import { decideReuse } from '../herd/expiry.js'
import { isPurge } from '../policy/purge-request.js'
import { passReasons, refusalReasons } from '../policy/reasons.js'
import { type Ask, urlOf } from '../policy/request.js'
import { pathOf, withoutValues } from '../policy/target.js'
import type { Page } from '../store/page.js'
import { type Answer, errorAnswer, type Note } from './answer.js'
import type { Context, Visit } from './context.js'
import { variantFor } from './lookup.js'
import { miss } from './miss.js'
import { refresh } from './page-job.js'
import { pass } from './pass.js'
import { answerPurge } from './purge-endpoint.js'
import type { Bypass } from './stats.js'

/** The stored page that answers this request now, if there is one. Starts its refresh when that is due. */
export function hit(context: Context, ask: Ask, now: number): Page | undefined {
  const { mayUse } = ask
  if (mayUse === 'none') return undefined
  const page = variantFor(context, context.store.get(ask.address), ask)
  if (!page || (mayUse === 'static' && !page.isStatic) || (mayUse === 'public' && !page.isPublic))
    return undefined
  const { config, clock, ranking, tally } = context
  const reuse = decideReuse(page.expiry, now, page.buildMs, config.cache.earlyRefresh, clock)
  if (reuse === 'dead') return undefined
  if (reuse !== 'fresh') refresh(context, page)
  page.demand = ranking.count(page.demand ?? ranking.ofPage(page, now), now, false)
  tally.answered(reuse === 'stale' ? 'stale' : 'hit', 0)
  return page
}

/** Answers a request that `hit` could not. Never rejects. */
export async function answer(context: Context, ask: Ask, visit: Visit): Promise<Answer> {
  const { clock, rules, log, tally } = context
  const askedAt = clock.now()
  const purges = isPurge(rules, ask.head)
  let reply: Answer
  try {
    if (purges) reply = await answerPurge(context, ask)
    else if (ask.objection) reply = await pass(context, ask, visit, ask.objection.reason)
    else reply = await miss(context, ask, visit)
  } catch (err) {
    log.error({ err }, 'request failed')
    reply = errorAnswer(ask.head.method, { status: 500, reason: 'internal-error' }, '', clock.now())
  }
  const now = clock.now()
  tally.answered(reply.note.outcome, now - askedAt)
  if (!purges) countDemand(context, ask, reply.note, now)
  return reply
}

export interface Refusal {
  status: number
  reason: string
}

/** Answers a request that is too faulty to be classified. */
export function refuse({ tally, clock }: Context, method: string, refusal: Refusal): Answer {
  tally.answered('refused', 0)
  return errorAnswer(method, refusal, '', clock.now())
}

const isBypass = (detail: string | undefined): detail is Bypass['reason'] =>
  detail !== undefined && (detail in passReasons || detail in refusalReasons)

function countDemand(
  { tally, ranking }: Context,
  ask: Ask,
  { outcome, detail, atOnce }: Note,
  now: number,
): void {
  const shared =
    outcome !== 'error' && outcome !== 'refused' && detail !== 'origin-error' && !isBypass(detail)
  // Parameters of a page that is not shared may be secrets.
  const url = shared ? urlOf(ask) : withoutValues(urlOf(ask))
  const demand = ranking.count(ranking.of(url, now), now, !atOnce)
  if (!isBypass(detail)) return
  demand.reason = detail
  tally.bypassed(detail, ask.objection?.names ?? [], pathOf(ask.target))
}

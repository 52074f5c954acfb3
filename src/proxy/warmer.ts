import type { Landing } from '../herd/flights.js'
import { Priority } from '../herd/governor.js'
import { type Ask, classifyUrl, DESKTOP } from '../policy/request.js'
import { varySignature } from '../policy/vary.js'
import { flightKey, Page } from '../store/page.js'
import type { Arrival } from './arrival.js'
import type { Context } from './context.js'
import { variantFor } from './lookup.js'
import { pageJob, refresh } from './page-job.js'

export interface WarmResult {
  result: 'fresh' | 'built' | 'uncacheable' | 'failed'
  /** The page's status, or the error's. */
  status?: number
  /** For `uncacheable` and `failed`: the named reason. */
  reason?: string
}

const WORST_FIRST: WarmResult['result'][] = ['failed', 'uncacheable', 'built', 'fresh']

async function resultOf(pending: Promise<Landing<Arrival | Page>>): Promise<WarmResult> {
  const landing = await pending
  if (landing.kind === 'shared' && landing.value instanceof Page)
    return { result: 'fresh', status: landing.value.record.status }
  const status = (landing.value as Arrival | undefined)?.response.status
  const ending = landing.kind === 'shared' ? await landing.finished : landing
  if (ending?.kind === 'failed')
    return { result: 'failed', status: ending.failure.status, reason: ending.failure.reason }
  if (status !== undefined && status >= 400) return { result: 'failed', status, reason: 'status' }
  return ending?.kind === 'private'
    ? { result: 'uncacheable', status, reason: ending.reason }
    : { result: 'built', status }
}

function build(context: Context, ask: Ask, varyNames: readonly string[], horizon: number) {
  const key = flightKey(ask, varySignature(ask, varyNames))
  return context.flights.join(key, Priority.warm, () =>
    pageJob(context, { key, request: ask, held: undefined, horizon }),
  ).landing
}

/** Builds a URL's desktop page if it is missing, and every stored variant that expires within `horizon`. */
export async function warm(context: Context, url: string, horizon: number): Promise<WarmResult> {
  const ask = classifyUrl(context.rules, url, DESKTOP)
  if (!ask) return { result: 'failed', reason: 'bad-url' }
  if (ask.objection) return { result: 'uncacheable', reason: ask.objection.reason }
  const pages = context.store
    .peek(ask.address)
    .filter(({ record }) => record.host === ask.host && record.scheme === ask.scheme)
  const results: WarmResult[] = []
  for (const page of pages) {
    const { status } = page.record
    if (context.clock.now() + horizon >= page.expiry.freshUntil)
      results.push(await resultOf(refresh(context, page, Priority.warm, horizon)))
    else
      results.push(
        status >= 400 ? { result: 'failed', status, reason: 'status' } : { result: 'fresh', status },
      )
  }
  if (!variantFor(context, pages, ask)) {
    results.push(
      await resultOf(build(context, ask, pages.find((page) => page.isFor(ask))?.varyNames ?? [], horizon)),
    )
  }
  return results.sort(
    (a, b) => WORST_FIRST.indexOf(a.result) - WORST_FIRST.indexOf(b.result),
  )[0] as WarmResult
}

import { formatDuration } from '../../config/duration.js'
import { MAX_PARALLEL_BUILDS } from '../../herd/coordinator.js'
import { counted } from '../terminal.js'
import { latencyText, type Measurements, PHASES } from './figures.js'
import { leastLockTimeout } from './lock-timeout.js'
import type { Plan } from './run.js'

interface Circumstances extends Plan {
  url: string
  /** The slowest build of the page that was seen, in milliseconds. Unset if the expired page was not rebuilt. */
  rebuildMs?: number
  /** The proxy's, if its file is known. */
  lockTimeout?: number
  maxLatency?: number
  stopped?: string
}

interface Judgement {
  ok: boolean
  verdict: 'pass' | 'fail'
  summary: string
  advice: string[]
  advisedLockTimeout?: string
}

export type Report = Circumstances & Measurements & Judgement

/** The crowd's last requests may be answered after it has left. */
const STRAY_SHARE = 0.1

function lockAdvice(rebuildMs: number, lockTimeout: number | undefined): string {
  const least = leastLockTimeout(rebuildMs)
  const seen = `The slowest rebuild took ${latencyText(rebuildMs)}`
  const wanted = formatDuration(least)
  if (lockTimeout === undefined) return `${seen}, so origin.lockTimeout should be ${wanted} or more.`
  if (lockTimeout >= least)
    return `${seen}, so origin.lockTimeout: ${formatDuration(lockTimeout)} is enough (${wanted} would do).`
  return `${seen}. Raise origin.lockTimeout from ${formatDuration(lockTimeout)} to ${wanted}, or a busy origin builds the page more than once.`
}

export function judge(circumstances: Circumstances, measurements: Measurements): Judgement {
  const { stopped, maxLatency, hard, visitors, rebuildMs, lockTimeout } = circumstances
  const { phases, failedFetches, otherRequests } = measurements
  const { during } = phases
  const total = (key: 'errors' | 'requests') => PHASES.reduce((sum, name) => sum + phases[name][key], 0)
  const busy = otherRequests > visitors * STRAY_SHARE + 1
  const fetches = counted(during.originFetches, 'origin fetch', 'origin fetches')
  const slow = PHASES.find((name) => phases[name].p99 > (maxLatency ?? Infinity))
  const faults = [
    stopped,
    total('errors') > 0 && `${total('errors')} of ${counted(total('requests'), 'request')} failed`,
    !busy && during.originFetches > MAX_PARALLEL_BUILDS && `one expiry cost ${fetches}`,
    slow && `p99 was ${latencyText(phases[slow].p99)} ${slow} the expiry, above --max-latency`,
  ].filter(Boolean)
  const rebuilt = rebuildMs !== undefined
  const advice = [
    rebuilt && lockAdvice(rebuildMs, lockTimeout),
    failedFetches > 0 && `The origin failed ${counted(failedFetches, 'time')}; its error log should say why.`,
    busy &&
      `The proxy answered ${counted(otherRequests, 'request')} from others meanwhile, and their fetches are counted too.`,
    rebuilt &&
      !busy &&
      during.originFetches > 1 &&
      'More than one fetch means that lockTimeout passed, that one failed, or that the page has several variants.',
    !hard &&
      during.served.waited > 0 &&
      `${counted(during.served.waited, 'visitor')} waited for the rebuild. Nobody does if the route's staleWhileRevalidate and cache.purgeGrace outlast it.`,
  ].filter((line) => typeof line === 'string')
  const cost = busy
    ? `the page was rebuilt amid other traffic (${fetches} for all pages)`
    : `the expiry cost ${fetches}`
  const ok = faults.length === 0
  return {
    ok,
    verdict: ok ? 'pass' : 'fail',
    summary: ok ? `${cost}, and none of ${counted(total('requests'), 'request')} failed` : faults.join('; '),
    advice,
    advisedLockTimeout: rebuilt ? formatDuration(leastLockTimeout(rebuildMs)) : undefined,
  }
}

import { once } from 'node:events'
import { connect } from 'node:net'
import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import type { WallClock } from '../herd/clock.js'
import type { Slots } from '../herd/slots.js'
import { isFailure } from '../http/status.js'
import { probe } from '../inspect/probe.js'
import { isOutage } from '../monitor/health.js'
import type { SiteMonitor } from '../monitor/site-monitor.js'
import { socketAddressOf } from '../origin/socket-address.js'
import { DESKTOP_HEADERS } from '../policy/browser.js'
import { classifyUrl } from '../policy/request.js'
import { anonymous } from '../policy/shared-fetch.js'

/** How long after the last request or check the next check is due. A request costs PHP's time, so it waits longer. */
const QUIET_MS = { connect: 2000, ask: 5000, askAgain: 10_000 }
/** Checks are rare while nobody looks at their result. */
const UNWATCHED_QUIET_MS = 30_000
const CONNECT_MS = 3000
const MAX_PAGE_BYTES = 2 ** 20

/** Sends nothing. */
async function refusesConnection(url: string, signal: AbortSignal): Promise<boolean> {
  const socket = connect({ ...socketAddressOf(url), timeout: CONNECT_MS })
  socket.once('timeout', () => socket.destroy(new Error('no connection in time')))
  try {
    await once(socket, 'connect', { signal })
    return false
  } catch {
    return true
  } finally {
    socket.destroy()
  }
}

/**
 * Finds out how an origin is while no visitor needs it. One that seems well is only connected to. One that
 * has hung or failed is asked for its home page, since only an answer shows that it has recovered. Any other
 * page might be a single-use link, or a file that needs no PHP.
 */
export class OriginCheck {
  readonly #stopping = new AbortController()
  #isRunning = false
  #checkedAt = -Infinity
  #hasAskedInVain = false

  constructor(
    private readonly monitor: SiteMonitor,
    private readonly slots: Slots,
    private readonly clock: WallClock,
  ) {}

  /** Undefined if none is due. */
  runIfDue(config: Config, isWatched: boolean): Promise<void> | undefined {
    const { tracker, health, hasFreeSlot } = this.monitor
    const needsAnswer = isOutage(health) && !tracker.isRefusingConnections
    if (!isOutage(health)) this.#hasAskedInVain = false
    const kind = needsAnswer ? (this.#hasAskedInVain ? 'askAgain' : 'ask') : 'connect'
    const quietMs = this.clock.now() - Math.max(tracker.askedAt, tracker.settledAt, this.#checkedAt)
    const isQuiet = quietMs >= (isWatched ? QUIET_MS[kind] : UNWATCHED_QUIET_MS)
    const isInDoubt = isOutage(health) || health.state === 'server-down' || health.state === 'unknown'
    if (this.#isRunning || !isQuiet || !(isWatched || isInDoubt)) return undefined
    if (needsAnswer && !hasFreeSlot) return undefined
    this.#isRunning = true
    return (needsAnswer ? this.#ask(config) : this.#connect(config.origin.url)).finally(() => {
      this.#isRunning = false
    })
  }

  /** Breaks off the check that is under way. */
  stop(): void {
    this.#stopping.abort()
  }

  async #connect(servers: string[]): Promise<void> {
    const { signal } = this.#stopping
    const startedAt = this.clock.now()
    this.#checkedAt = startedAt
    const refusals = await Promise.all(servers.map((url) => refusesConnection(url, signal)))
    if (signal.aborted) return
    this.monitor.tracker.connected(
      servers.filter((_, at) => refusals[at]),
      startedAt,
    )
  }

  async #ask(config: Config): Promise<void> {
    const { monitor, slots, clock } = this
    const home = URL.parse('/', monitor.tracker.troubledPage)?.href
    const request = home && classifyUrl(rulesFor(config), home, DESKTOP_HEADERS)
    if (!request) return
    const { signal } = this.#stopping
    const { answer } = await probe(config.origin, anonymous(request), MAX_PAGE_BYTES, {
      slots,
      clock,
      signal,
    })
    this.#checkedAt = clock.now()
    this.#hasAskedInVain = !answer || isFailure(answer.status)
    if (!this.#hasAskedInVain) monitor.tracker.answered(clock.now())
  }
}

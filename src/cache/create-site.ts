import type { Logger } from 'pino'
import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import { memoryShares } from '../config/shares.js'
import { Budget } from '../herd/budget.js'
import type { WallClock } from '../herd/clock.js'
import type { Coordinator } from '../herd/coordinator.js'
import { Flights } from '../herd/flights.js'
import type { LineGate } from '../herd/line/gate.js'
import type { Slots } from '../herd/slots.js'
import { isFailure } from '../http/status.js'
import { siteLog } from '../log/logger.js'
import { Meter } from '../monitor/meter.js'
import { type OpenTransport, Origin } from '../origin/origin.js'
import { Outage } from '../origin/outage.js'
import { Ranking } from '../store/ranking.js'
import { Recalls } from '../store/recalls.js'
import type { Store } from '../store/store.js'
import { HitForPass } from './hit-for-pass.js'
import { MissingFiles } from './missing-files.js'
import { PluginLink } from './plugin-link.js'
import { PurgeThrottle } from './purge-throttle.js'
import { RecentChanges } from './recent-changes.js'
import type { Site } from './site.js'
import { Tally } from './stats.js'

const MAX_QUEUED_BODY_BYTES = 64 * 2 ** 20

/** A site's way to the origin, which is one for all workers. */
export interface Access {
  slots: Slots
  line: LineGate
}

/** What a process's sites have in common with their copies in other workers. */
export interface SiteServices {
  coordinator: Coordinator
  accessOf(site: string): Access
  clock: WallClock
  log: Logger
  /** Default: HTTP or FastCGI, by the URL's scheme. */
  openTransport?: OpenTransport
}

export function createSite(config: Config, store: Store, services: SiteServices): Site {
  const { coordinator, clock, openTransport } = services
  const { slots, line } = services.accessOf(config.name)
  const log = siteLog(services.log, config.name)
  const memory = memoryShares(config)
  const tally = new Tally()
  const meter = new Meter(slots, clock)
  const onOutcome = (status: number | undefined, ms: number) =>
    tally.fetched(status !== undefined && !isFailure(status), ms)
  return {
    config,
    rules: rulesFor(config),
    maxBodyBytes: memory.body,
    clock,
    log,
    tally,
    meter,
    coordinator,
    slots,
    line,
    missingFiles: new MissingFiles(),
    store,
    ranking: new Ranking(memory.ranking),
    recalls: new Recalls(memory.recalls),
    origin: new Origin(config.origin, { slots: meter, meter, clock, log, onOutcome, openTransport }),
    outage: new Outage(() => slots.slowStart()),
    flights: new Flights(coordinator),
    fileLoads: new Map(),
    hitForPass: new HitForPass(),
    recent: new RecentChanges(),
    plugin: new PluginLink(),
    throttle: new PurgeThrottle(),
    budgets: { queuedBodies: new Budget(MAX_QUEUED_BODY_BYTES), readAhead: new Budget(memory.readAhead) },
  }
}

/** Puts new settings in force, and keeps the pages that they would have stored. */
export function reconfigureSite(site: Site, config: Config): void {
  const memory = memoryShares(config)
  site.config = config
  site.rules = rulesFor(config)
  site.maxBodyBytes = memory.body
  site.budgets.readAhead.limit = memory.readAhead
  site.origin.reconfigure(config.origin)
  site.hitForPass.clear()
}

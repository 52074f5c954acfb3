import type { Logger } from 'pino'
import type { Config } from '../config/schema.js'
import { Allocation, type Budget } from '../herd/budget.js'
import type { WallClock } from '../herd/clock.js'
import type { Coordinator } from '../herd/coordinator.js'
import type { Flights } from '../herd/flights.js'
import type { LineGate } from '../herd/line/gate.js'
import type { Slots } from '../herd/slots.js'
import type { Meter } from '../monitor/meter.js'
import type { Origin } from '../origin/origin.js'
import type { Outage } from '../origin/outage.js'
import type { Rules } from '../policy/rules.js'
import type { Page } from '../store/page.js'
import type { Ranking } from '../store/ranking.js'
import type { Recalls } from '../store/recalls.js'
import type { Store } from '../store/store.js'
import type { Fill } from './fill.js'
import type { HitForPass } from './hit-for-pass.js'
import type { MissingFiles } from './missing-files.js'
import type { PluginLink } from './plugin-link.js'
import type { PurgeThrottle } from './purge-throttle.js'
import type { RecentChanges } from './recent-changes.js'
import type { Tally } from './stats.js'

/**
 * Everything that answering one site's requests draws on. The steps keep no state outside it, so a process can
 * hold many. A reload changes the parts that are not read-only.
 */
export interface Site {
  config: Config
  rules: Rules
  /** The largest body that may be stored. */
  maxBodyBytes: number
  readonly clock: WallClock
  readonly log: Logger
  readonly store: Store
  readonly ranking: Ranking
  readonly recalls: Recalls
  readonly tally: Tally
  readonly meter: Meter
  readonly origin: Origin
  readonly slots: Slots
  readonly line: LineGate
  readonly missingFiles: MissingFiles
  readonly outage: Outage
  readonly coordinator: Coordinator
  /** A flight brings a response from the origin, or a page from another member. */
  readonly flights: Flights<Fill | Page>
  /** Files of the document root that are being read into the store. */
  readonly fileLoads: Map<string, Promise<Page | undefined>>
  readonly hitForPass: HitForPass
  readonly recent: RecentChanges
  readonly plugin: PluginLink
  readonly throttle: PurgeThrottle
  /** For request bodies in the queue, and for responses that are read ahead of slow clients. */
  readonly budgets: { queuedBodies: Budget; readAhead: Budget }
}

/** How far one visitor's own answer may be read ahead of them. */
export const readAheadRoom = ({ budgets, maxBodyBytes }: Site): Allocation =>
  new Allocation(budgets.readAhead, maxBodyBytes)

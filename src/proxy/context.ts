import type { Logger } from 'pino'
import type { Config } from '../config/schema.js'
import type { Clock } from '../herd/clock.js'
import type { Coordinator } from '../herd/coordinator.js'
import type { Flights } from '../herd/flights.js'
import type { Origin } from '../origin/origin.js'
import type { Outage } from '../origin/outage.js'
import type { Upload } from '../origin/upload.js'
import type { Fields } from '../policy/fields.js'
import type { Rules } from '../policy/rules.js'
import type { Page } from '../store/page.js'
import type { PageStore } from '../store/page-store.js'
import type { Ranking } from '../store/ranking.js'
import type { Arrival } from './arrival.js'
import type { Tally } from './stats.js'
import type { Unshared } from './unshared.js'

/** The parts that answering a request draws on. A reload changes those that are not read-only. */
export interface Context {
  config: Config
  rules: Rules
  /** The largest body that may be stored. */
  maxBodyBytes: number
  readonly clock: Clock
  readonly log: Logger
  readonly store: PageStore
  readonly ranking: Ranking
  readonly tally: Tally
  readonly origin: Origin
  readonly outage: Outage
  readonly coordinator: Coordinator
  /** A flight brings a response from the origin, or a page from another member. */
  readonly flights: Flights<Arrival | Page>
  readonly unshared: Unshared
}

/** What only the client's connection can supply. */
export interface Visit {
  upload?: Upload
  onInterim?(status: number, headers: Fields): void
  isGone(): boolean
}

import type { Logger } from 'pino'
import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import { Front } from '../front/front.js'
import type { Clock } from '../herd/clock.js'
import type { Coordinator } from '../herd/coordinator.js'
import { Flights } from '../herd/flights.js'
import type { Slots } from '../herd/governor.js'
import type { Purge } from '../herd/purge.js'
import { Origin } from '../origin/origin.js'
import { Outage } from '../origin/outage.js'
import { isFailure } from '../policy/lifetime.js'
import { classifyUrl, urlOf } from '../policy/request.js'
import type { Context } from '../proxy/context.js'
import { PurgeRefresher } from '../proxy/purge-refresher.js'
import { type Stats, Tally } from '../proxy/stats.js'
import { Unshared } from '../proxy/unshared.js'
import { type Download, download, type WarmResult, warm } from '../proxy/warmer.js'
import { Compressor } from '../store/compressor.js'
import type { Terms } from '../store/page.js'
import { PageStore } from '../store/page-store.js'
import { type PageRow, Ranking } from '../store/ranking.js'
import { inSlices } from '../store/slices.js'

/** The part of a member's memory that its ranking takes. */
const RANKING_SHARE = 1 / 16

/** What the proxy as a whole asks of whatever answers visitors: one member, or a crew of workers. */
export interface Members {
  /** Resolves with the URL that visitors use. `ranking` is this member's part of what an earlier run saved. */
  listen(ranking: PageRow[]): Promise<string>
  stats(): Promise<Stats>
  pages(limit: number): Promise<PageRow[]>
  warm(url: string, horizon: number): Promise<WarmResult>
  download(url: string, maxBytes: number): Promise<Download>
  reload(config: Config, maxBytes: number): Promise<void>
  close(patience: number): Promise<void>
}

export function termsFor(config: Config): Terms {
  return { rules: rulesFor(config), jitter: config.cache.jitter, purgeGrace: config.cache.purgeGrace }
}

export interface Surroundings {
  coordinator: Coordinator
  slots: Slots
  clock: Clock
  log: Logger
}

/** One process's share of the proxy: a listener, a store and connections to the origin. */
export class Member implements Members {
  readonly context: Context
  readonly front: Front
  readonly compressor: Compressor
  readonly #refresher: PurgeRefresher

  constructor(config: Config, maxBytes: number, { coordinator, slots, clock, log }: Surroundings) {
    const terms = termsFor(config)
    const tally = new Tally()
    const store = new PageStore(terms, maxBytes * (1 - RANKING_SHARE))
    this.context = {
      config,
      rules: terms.rules,
      clock,
      log,
      store,
      tally,
      coordinator,
      ranking: new Ranking(maxBytes * RANKING_SHARE),
      origin: new Origin(config.origin, slots, clock, (status, ms) =>
        tally.fetched(status !== undefined && !isFailure(status), ms),
      ),
      outage: new Outage(clock, (down) => {
        if (down) return log.error('the origin is failing: serving stored pages and probing it')
        log.info('the origin is back')
        slots.slowStart()
      }),
      flights: new Flights(coordinator),
      unshared: new Unshared(),
    }
    this.compressor = new Compressor(store, (err) => log.error({ err }, 'cannot compress a page'))
    this.#refresher = new PurgeRefresher(this.context)
    this.front = new Front(this.context)
    coordinator.onPurge((purge) => this.#purge(purge))
  }

  listen(ranking: PageRow[]): Promise<string> {
    this.context.ranking.restore(ranking, this.context.clock.now())
    return this.front.listen()
  }

  async stats(): Promise<Stats> {
    const { tally, store, origin, outage } = this.context
    const { servers } = origin
    const healthy = !outage.down && servers.some((server) => server.up)
    return {
      ...tally.counts(),
      store: store.usage,
      origin: { healthy, servers },
      connections: this.front.connections,
    }
  }

  async pages(limit: number): Promise<PageRow[]> {
    const { ranking, store, rules, clock } = this.context
    const now = clock.now()
    const rows = await ranking.top(limit, now)
    await inSlices(rows, (row) => {
      for (const { record, expiry } of store.peek(classifyUrl(rules, row.url)?.address ?? '')) {
        if (urlOf(record) !== row.url) continue
        row.secondsLeft = Math.max(row.secondsLeft ?? -Infinity, (expiry.freshUntil - now) / 1000)
      }
    })
    return rows
  }

  warm(url: string, horizon: number): Promise<WarmResult> {
    return warm(this.context, url, horizon)
  }

  download(url: string, maxBytes: number): Promise<Download> {
    return download(this.context, url, maxBytes)
  }

  async reload(config: Config, maxBytes: number): Promise<void> {
    const { context } = this
    const terms = termsFor(config)
    // First, since opening a new access log is the one step that can fail.
    this.front.reload(config, terms.rules)
    context.config = config
    context.rules = terms.rules
    context.log.level = config.log.level
    context.store.reconfigure(terms, maxBytes * (1 - RANKING_SHARE))
    context.origin.reconfigure(config.origin)
    context.unshared.clear()
  }

  async close(patience: number): Promise<void> {
    this.#refresher.stop()
    await this.front.close(patience)
    await this.context.origin.close()
    this.context.outage.stop()
  }

  async #purge(purge: Purge): Promise<number> {
    const { flights, store, clock } = this.context
    const swept = store.purge(purge, clock.now())
    flights.purge(purge, clock.now())
    const covered = await swept
    if (!purge.hard) this.#refresher.start()
    return covered
  }
}

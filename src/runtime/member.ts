import type { Logger } from 'pino'
import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import { memoryShares } from '../config/shares.js'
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
import { type Download, download } from '../proxy/download.js'
import { PurgeRefresher } from '../proxy/purge-refresher.js'
import { type Stats, Tally } from '../proxy/stats.js'
import { Unshared } from '../proxy/unshared.js'
import { type WarmResult, warm } from '../proxy/warmer.js'
import { Compressor } from '../store/compressor.js'
import type { Terms } from '../store/page.js'
import { PageStore } from '../store/page-store.js'
import { type PageRow, Ranking } from '../store/ranking.js'
import { inSlices } from '../store/slices.js'

/** What the proxy as a whole asks of whatever answers visitors: one member, or a crew of workers. */
export interface Members {
  /** Resolves with the URL that visitors use. `ranking` is this member's part of what an earlier run saved. */
  listen(ranking: PageRow[]): Promise<string>
  stats(): Promise<Stats>
  pages(limit: number): Promise<PageRow[]>
  warm(url: string, horizon: number): Promise<WarmResult>
  download(url: string, maxBytes: number): Promise<Download>
  reload(config: Config): Promise<void>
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

  constructor(config: Config, { coordinator, slots, clock, log }: Surroundings) {
    const terms = termsFor(config)
    const memory = memoryShares(config)
    const tally = new Tally()
    const store = new PageStore(terms, memory.pages)
    this.context = {
      config,
      rules: terms.rules,
      maxBodyBytes: memory.body,
      clock,
      log,
      store,
      tally,
      coordinator,
      ranking: new Ranking(memory.ranking),
      origin: new Origin(config.origin, slots, clock, (status, ms) =>
        tally.fetched(status !== undefined && !isFailure(status), ms),
      ),
      outage: new Outage((down) => {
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
    const healthy = !outage.failing && servers.some((server) => server.up)
    return {
      ...tally.counts(),
      store: store.usage,
      origin: { healthy, servers },
      connections: this.front.connections.size,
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

  async reload(config: Config): Promise<void> {
    const { context } = this
    const terms = termsFor(config)
    const memory = memoryShares(config)
    // First, since opening a new access log is the one step that can fail.
    this.front.reload(config, terms.rules)
    context.config = config
    context.rules = terms.rules
    context.maxBodyBytes = memory.body
    context.store.reconfigure(terms, memory.pages)
    context.origin.reconfigure(config.origin)
    context.unshared.clear()
  }

  async close(patience: number): Promise<void> {
    this.#refresher.stop()
    await this.front.close(patience)
    await this.context.origin.close()
  }

  async #purge(purge: Purge): Promise<number> {
    const { flights, store, clock } = this.context
    const swept = store.purge(purge, clock.now())
    flights.purge(purge, clock.now())
    // What the owner has just published may be a page that could not be shared before.
    if (!purge.onlyVolatile && !purge.onlyId) this.context.unshared.clear()
    const covered = await swept
    if (!purge.hard) this.#refresher.start()
    return covered
  }
}

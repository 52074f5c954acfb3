import { configureStores } from '../cache/configure-stores.js'
import { createSite, reconfigureSite, type SiteServices } from '../cache/create-site.js'
import { type Download, download } from '../cache/download.js'
import type { PageFacts } from '../cache/page-facts.js'
import type { Site } from '../cache/site.js'
import type { ProcessStats } from '../cache/stats.js'
import { type WarmResult, warm } from '../cache/warmer.js'
import type { Config } from '../config/schema.js'
import { memoryShares, workerCount } from '../config/shares.js'
import { sitesOf } from '../config/sites.js'
import { limitGarbage } from '../garbage.js'
import type { Reading } from '../monitor/reading.js'
import { HostTable } from '../policy/host-table.js'
import { hostnameInUrl } from '../policy/target.js'
import type { Issued } from '../server/certificates.js'
import { type Hosting, Server } from '../server/server.js'
import { mergeRankings } from '../store/merge-rankings.js'
import { type FoundPage, Shortlist } from '../store/page-search.js'
import type { PageRow } from '../store/ranking.js'
import { SiteStores } from '../store/site-stores.js'
import type { Store } from '../store/store.js'
import { explainPage } from './explain-page.js'
import { RunningSite } from './running-site.js'

/** What the proxy as a whole asks of whatever answers visitors: one member, or a pool of workers. */
export interface Members {
  /** Resolves with the URLs that visitors use. `ranking` is this member's part of what an earlier run saved. */
  listen(ranking: PageRow[]): Promise<string[]>
  stats(): Promise<ProcessStats>
  /** What each site has done since the last call. */
  read(): Promise<Map<string, Reading>>
  /** Over all sites, unless one is named. */
  pages(limit: number, site?: string): Promise<PageRow[]>
  /** The pages in memory or in the ranking whose address has one of these texts. */
  findPages(texts: string[], limit: number, site?: string): Promise<FoundPage[]>
  explain(url: string): Promise<PageFacts>
  warm(url: string, horizon: number): Promise<WarmResult>
  download(url: string, maxBytes: number): Promise<Download>
  /** Replaces what an authority has issued and asked so far. */
  useIssued(issued: Issued): Promise<void>
  reload(config: Config): Promise<void>
  close(patience: number): Promise<void>
}

/** One process's share of the proxy: a server, and the sites that it serves. */
export class Member implements Members {
  readonly server: Server
  readonly stores = new SiteStores((clients) =>
    this.#services.log.warn({ clients }, 'broke off slow clients who held too much memory'),
  )
  readonly #services: SiteServices
  #copiesBytes = 0
  sites = new HostTable<RunningSite>([])

  constructor(config: Config, services: SiteServices, hosting?: Hosting) {
    this.#services = services
    this.server = new Server(config, services.clock, services.log, hosting)
    this.#follow(config)
    services.coordinator.onPurge(async (purge) => {
      const counts = await Promise.all(this.sites.concernedBy(purge).map((site) => site.purge(purge)))
      return counts.reduce((sum, count) => sum + count, 0)
    })
  }

  listen(ranking: PageRow[]): Promise<string[]> {
    const now = this.#services.clock.now()
    for (const row of ranking.toReversed()) this.#siteOf(row.url)?.ranking.restore([row], now)
    return this.server.listen()
  }

  async stats(): Promise<ProcessStats> {
    const { connections, refused } = this.server
    return {
      connections: connections.size,
      refused,
      sites: new Map(this.sites.all.map((site) => [site.name, site.stats()])),
    }
  }

  async read(): Promise<Map<string, Reading>> {
    return new Map(this.sites.all.map((site) => [site.name, site.read()]))
  }

  async pages(limit: number, only?: string): Promise<PageRow[]> {
    return mergeRankings(await Promise.all(this.#chosen(only).map((site) => site.pages(limit))), limit)
  }

  async findPages(texts: string[], limit: number, only?: string): Promise<FoundPage[]> {
    const found = new Shortlist(limit)
    for (const site of this.#chosen(only)) found.add(...(await site.findPages(texts, limit)))
    return found.pages
  }

  async explain(url: string): Promise<PageFacts> {
    return explainPage(this.#ownerOf(url), url)
  }

  async warm(url: string, horizon: number): Promise<WarmResult> {
    const site = this.#siteOf(url)
    return site ? warm(site, url, horizon) : { result: 'failed', reason: 'unknown-host' }
  }

  async download(url: string, maxBytes: number): Promise<Download> {
    return download(this.#ownerOf(url), url, maxBytes)
  }

  async useIssued(issued: Issued): Promise<void> {
    this.server.useIssued(issued)
  }

  /** For a worker: the primary's copies take this much of the room for pages. */
  leaveRoom(copiesBytes: number): void {
    this.#copiesBytes = copiesBytes
    this.#takeRoom(this.server.config)
  }

  async reload(config: Config): Promise<void> {
    // First, since opening a new access log is the one step that can fail.
    this.server.reload(config)
    this.#follow(config)
  }

  async close(patience: number): Promise<void> {
    for (const site of this.sites.all) site.stop()
    await this.server.close(patience)
    await Promise.all(this.sites.all.map(({ site }) => site.origin.close()))
  }

  #chosen(only: string | undefined): RunningSite[] {
    return this.sites.all.filter(({ name }) => only === undefined || name === only)
  }

  #ownerOf(url: string): Site {
    const site = this.#siteOf(url)
    if (!site) throw new Error('no site has this host')
    return site
  }

  #siteOf(url: string): Site | undefined {
    return this.sites.find(hostnameInUrl(url))?.site
  }

  #takeRoom(config: Config): void {
    const { pages, newPages, body, garbage } = memoryShares(config)
    limitGarbage(garbage)
    const room = Math.max(0, pages - this.#copiesBytes) / workerCount(config)
    this.stores.resize(room, body, this.#copiesBytes > 0 ? newPages : Infinity)
  }

  #follow(config: Config): void {
    const before = this.sites
    configureStores(this.stores, config, this.#services.clock.now())
    this.#takeRoom(config)
    this.sites = new HostTable(
      sitesOf(config).all.map((settings) => {
        const running = before.named(settings.name)
        if (running) reconfigureSite(running.site, settings)
        return (
          running ??
          new RunningSite(createSite(settings, this.stores.named(settings.name) as Store, this.#services))
        )
      }),
    )
    this.server.serve(this.sites.all.map(({ site }) => site))
    for (const gone of before.all.filter(({ name }) => !this.sites.named(name))) {
      gone.stop()
      gone.site.origin.retire()
    }
  }
}

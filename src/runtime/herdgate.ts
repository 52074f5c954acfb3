import type { Logger } from 'pino'
import type { AdminListener } from '../admin/listener.js'
import { configureStores } from '../cache/configure-stores.js'
import type { Control, Status } from '../cache/control.js'
import type { SiteServices } from '../cache/create-site.js'
import { Hub } from '../cluster/hub.js'
import type { RedisCoordinator } from '../cluster/redis-coordinator.js'
import { lineModeOf } from '../config/line-mode.js'
import { reloadable } from '../config/restart-keys.js'
import type { Config } from '../config/schema.js'
import { workerCount } from '../config/shares.js'
import { longestTimeout, siteNamed, sitesOf } from '../config/sites.js'
import { systemClock, type WallClock } from '../herd/clock.js'
import type { LineMode, LineState } from '../herd/line/gate.js'
import type { Purge } from '../herd/purge.js'
import { createLogger, siteLog } from '../log/logger.js'
import { withinSite } from '../policy/host-table.js'
import type { Hosting } from '../server/server.js'
import { backedBy } from '../store/copies.js'
import { type FoundPage, findStored, matcherOf, Shortlist, spellingsOf } from '../store/page-search.js'
import { SiteStores } from '../store/site-stores.js'
import type { WarmSchedule } from '../warm/schedule.js'
import { Admissions } from './admissions.js'
import { CopiesRoom } from './copies-room.js'
import type { Member, Members } from './member.js'
import { mergeStores } from './merge.js'
import { Monitor } from './monitor.js'
import { SiteCertificates } from './site-certificates.js'
import { siteControl } from './site-control.js'
import { Storage } from './storage.js'
import { totalOf } from './totals.js'
import { WorkerPool } from './worker-pool.js'

interface Options extends Pick<Hosting, 'ownsProcess'>, Pick<Control, 'reloadFile'> {
  /** Default: pino on standard output. Workers always log there. */
  log?: Logger
  /** Workers always use the system's. */
  clock?: WallClock
}

/** A running proxy: whoever answers visitors, and what they share. */
export class Herdgate implements Control {
  readonly members: Members
  readonly hub: Hub
  readonly #clock: WallClock
  readonly #log: Logger
  readonly #workers: number
  readonly #admissions: Admissions
  readonly #monitor: Monitor
  readonly #certificates: SiteCertificates
  /** The one member's stores, or the primary's, which keep the workers' copies where no directory does. */
  readonly #stores: SiteStores
  readonly #copiesRoom: CopiesRoom | undefined
  readonly #storage: Storage | undefined
  readonly #redis: RedisCoordinator | undefined
  readonly #startedAt: number
  readonly #draining = new AbortController()
  #config: Config
  #admin: AdminListener | undefined
  /** By site. */
  readonly #warming = new Map<string, WarmSchedule>()
  readonly #warmedAtStart: string[]
  #closed: Promise<void> | undefined
  reloadFile: Control['reloadFile']
  /** Where visitors connect. */
  urls: string[] = []

  private constructor(
    config: Config,
    clock: WallClock,
    log: Logger,
    createMember: ((services: SiteServices) => Member) | undefined,
    storage?: Storage,
    redis?: RedisCoordinator,
  ) {
    this.#config = config
    this.#warmedAtStart = sitesOf(config).all.flatMap(({ warm, name }) => (warm ? [name] : []))
    this.#clock = clock
    this.#log = log
    this.#storage = storage
    this.#redis = redis
    this.#startedAt = clock.wall()
    this.#workers = workerCount(config)
    this.#admissions = new Admissions(config, { clock, log, storage, redis })

    const copies = new SiteStores()
    this.hub = new Hub(clock, {
      backing: storage?.backing ?? (createMember ? undefined : backedBy(copies, clock)),
      upstream: redis,
    })
    const services = { coordinator: this.hub, accessOf: this.#admissions.of, clock, log }
    if (createMember) {
      const member = createMember(services)
      this.#stores = member.stores
      this.members = member
    } else {
      const pool = new WorkerPool(this.#workers, config, services)
      configureStores(copies, config, clock.now())
      this.#copiesRoom = new CopiesRoom(copies, config, (bytes) => pool.leaveRoom(bytes))
      this.#stores = copies
      this.members = pool
      this.hub.onPurge((purge) => copies.purge(purge, clock.now()))
    }
    this.#monitor = new Monitor({
      config: () => this.#config,
      read: () => this.members.read(),
      admissionOf: (site) => this.#admissions.stateOf(site),
      slotsOf: (site) => this.#admissions.of(site).slots,
      storage,
      clock,
      log,
    })
    this.#certificates = new SiteCertificates(this.members, clock, log)
    if (storage) this.hub.onPurge((purge) => storage.purge(purge))
  }

  static async start(config: Config, options: Options = {}): Promise<Herdgate> {
    const { clock = systemClock, log = await createLogger(config.log) } = options
    const { cache, cluster } = config
    const storage = cache.directory ? await Storage.open(cache.directory, clock, log) : undefined
    let proxy: Herdgate | undefined
    try {
      const redis =
        cluster &&
        new (await import('../cluster/redis-coordinator.js')).RedisCoordinator({
          ...cluster,
          log,
          note: storage?.note('cluster'),
        })
      // A primary answers no visitors, and is spared the memory that the code for it takes.
      const serving = workerCount(config) > 1 ? undefined : await import('./member.js')
      const hosting = { ownsProcess: options.ownsProcess }
      const createMember =
        serving && ((services: SiteServices) => new serving.Member(config, services, hosting))
      proxy = new Herdgate(config, clock, log, createMember, storage, redis)
      proxy.reloadFile = options.reloadFile
      await proxy.#open()
      return proxy
    } catch (error) {
      await (proxy ? proxy.close(0) : storage?.close())
      throw error
    }
  }

  get url(): string {
    return this.urls[0] ?? ''
  }

  get config(): Config {
    return this.#config
  }

  get ready(): boolean {
    return (
      !this.#draining.signal.aborted && this.#warmedAtStart.every((name) => this.#warming.get(name)?.hasRun)
    )
  }

  /** Where the dashboard and the API are, if `admin` is set. */
  get adminUrl(): string | undefined {
    return this.#admin?.url
  }

  site(host: string): Control | undefined {
    const site = siteNamed(this.#config, host)
    return site && siteControl(this, site)
  }

  async status(): Promise<Status> {
    const [{ connections, refused, sites: stats }] = await Promise.all([
      this.members.stats(),
      this.#monitor.watch(),
    ])
    const sites = [...stats].map(([name, own]) => {
      const copies = this.#workers > 1 ? this.#stores.named(name)?.usage : undefined
      const store = copies ? mergeStores([own.store, copies]) : own.store
      const disk = this.#storage?.usageOf(name)
      return {
        name,
        ...own,
        store: { ...store, pages: Math.max(store.pages, disk?.pages ?? 0) },
        disk,
        ...this.#admissions.stateOf(name),
        ...this.#monitor.stateOf(name),
      }
    })
    const total = totalOf(sites)
    return {
      ...total,
      requests: { ...total.requests, refused: total.requests.refused + refused },
      startedAt: this.#startedAt,
      workers: this.#workers,
      connections,
      cluster: this.#redis && { connected: this.#redis.connected, machines: this.#redis.machines.count },
      certificates: this.#certificates.status(),
      sites: this.#config.sites && sites,
    }
  }

  pages(limit: number, site?: string) {
    return this.members.pages(limit, site)
  }

  history(site?: string) {
    return this.#monitor.history(site)
  }

  async findPages(text: string, limit: number, site?: string): Promise<FoundPage[]> {
    const texts = spellingsOf(text)
    const found = new Shortlist(limit).add(...(await this.members.findPages(texts, limit, site)))
    for (const { name, store } of this.#workers > 1 ? this.#stores.all : [])
      if (site === undefined || name === site)
        await findStored(store, matcherOf(texts), found, this.#clock.now())
    for (const each of texts)
      for (const { url, bytes, age } of (await this.#storage?.findPages(each, limit, site)) ?? [])
        found.add({ url, stored: { bytes, age: age / 1000 } })
    return found.pages
  }

  async holds(address: string): Promise<boolean> {
    const isInMemory = Boolean(this.#stores.at(address)?.store.peek(address).length)
    return isInMemory || ((await this.#storage?.holds(address)) ?? false)
  }

  explain(url: string) {
    return this.members.explain(url)
  }

  purge(purge: Purge): Promise<number> {
    return this.hub.purge(purge)
  }

  setLine(mode: LineMode, site?: string): LineState {
    const { all } = sitesOf(this.#config)
    // Of several sites, one that has no line gets one only by name.
    const names = all
      .filter((each) =>
        site === undefined ? all.length === 1 || lineModeOf(each) !== 'off' : each.name === site,
      )
      .map(({ name }) => name)
    for (const name of names) this.#admissions.of(name).line.choose(mode)
    return this.#admissions.stateOf(names[0] ?? this.#config.name).line
  }

  warm(url: string, horizon: number) {
    return this.members.warm(url, horizon)
  }

  download(url: string, maxBytes: number) {
    return this.members.download(url, maxBytes)
  }

  /**
   * Puts settings in force and keeps the pages. Resolves with the changed keys that
   * need a restart. If it rejects, nothing has changed.
   */
  async reload(next: Config): Promise<string[]> {
    const { config, needRestart } = reloadable(this.#config, next)
    this.#admissions.expect(config)
    await this.members.reload(config).catch((error) => {
      this.#admissions.follow(this.#config)
      throw error
    })
    // A logger that the program supplied keeps its own level unless the settings ask for a change.
    if (config.log.level !== this.#config.log.level) this.#log.level = config.log.level
    const before = sitesOf(this.#config)
    this.#config = config
    this.#admissions.follow(config)
    if (this.#workers > 1) configureStores(this.#stores, config, this.#clock.now())
    this.#copiesRoom?.follow(config)
    this.#storage?.follow(config)
    // Another root is another application.
    for (const site of sitesOf(config).all) {
      const { root } = before.named(site.name)?.origin ?? {}
      if (root && site.origin.root && root !== site.origin.root)
        await this.purge({ hard: true, all: true, ...withinSite(site) }).catch((err) =>
          this.#log.error({ err }, 'cannot purge'),
        )
    }
    await this.#certificates.follow(config)
    await this.#followWarmSettings()
    return needRestart
  }

  /** Stops listening, gives the requests in hand up to `patience` milliseconds, and saves what it keeps. */
  close(patience = longestTimeout(this.#config)): Promise<void> {
    this.#closed ??= this.#close(patience)
    return this.#closed
  }

  async #open(): Promise<void> {
    await this.#storage?.load(this.#stores, this.#config)
    // Before listening, so that purges made while this machine was away reach the pages on its disk.
    await this.#redis?.connect()
    await this.#admissions.start()
    await this.#certificates.follow(this.#config)
    this.urls = await this.members.listen(this.#storage?.ranking.read() ?? [])
    this.#monitor.start()
    this.#storage?.ranking.follow((limit) => this.pages(limit))
    if (this.#config.admin) {
      const { listenForAdmin } = await import('../admin/listener.js')
      this.#admin = await listenForAdmin(this, this.#log, this.#draining.signal)
      this.#log.info({ url: this.#admin.url }, 'admin listening')
    }
    await this.#followWarmSettings()
    const { origin, sites } = this.#config
    const serves = sites ? { sites: sites.length } : { origin: origin.url }
    this.#log.info({ url: this.url, urls: this.urls, ...serves, workers: this.#workers }, 'listening')
    this.#certificates.start()
  }

  async #followWarmSettings(): Promise<void> {
    for (const site of sitesOf(this.#config).all.filter(({ warm }) => warm)) {
      const { WarmSchedule } = await import('../warm/schedule.js')
      if (!this.#warming.has(site.name))
        this.#warming.set(
          site.name,
          new WarmSchedule(siteControl(this, site), this.#clock, siteLog(this.#log, site.name)),
        )
    }
    if (this.#draining.signal.aborted) return
    for (const [name, schedule] of this.#warming) schedule.follow(sitesOf(this.#config).named(name)?.warm)
  }

  async #close(patience: number): Promise<void> {
    this.#draining.abort()
    for (const schedule of this.#warming.values()) schedule.stop()
    const saved = Promise.all([this.#storage?.ranking.saveLast(), this.#monitor.stop()])
    await Promise.all([this.#certificates.close(), this.members.close(patience)])
    // After the drain, which /readyz reports, and before the disk and Redis, which a purge needs.
    await this.#admin?.close()
    await saved
    await this.#admissions.close()
    await this.#redis?.close()
    await this.#storage?.close()
  }
}

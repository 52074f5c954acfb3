import type { Worker } from 'node:cluster'
import { randomBytes } from 'node:crypto'
import type { SiteServices } from '../cache/create-site.js'
import { type Counts, type ProcessStats, Tally } from '../cache/stats.js'
import { connect, type Remote } from '../cluster/channel.js'
import { serveWorker } from '../cluster/worker-link.js'
import type { Listener } from '../config/address.js'
import type { Config } from '../config/schema.js'
import { isFrugal } from '../config/shares.js'
import { sitesOf } from '../config/sites.js'
import { backoffDelay } from '../herd/backoff.js'
import { deferred } from '../herd/deferred.js'
import { mergeReadings, type Reading } from '../monitor/reading.js'
import type { Issued } from '../server/certificates.js'
import { mergeRankings } from '../store/merge-rankings.js'
import { type FoundPage, Shortlist } from '../store/page-search.js'
import type { PageRow } from '../store/ranking.js'
import { forkWorker, tryListeners } from './fork.js'
import type { Members } from './member.js'
import { mergeCounts, mergeStats, mergeStores, sumOf } from './merge.js'

export const POOL_TOPIC = 'pool'

export interface WorkerMembers extends Members {
  open(config: Config, ticketSecret: string): Promise<void>
  leaveRoom(copiesBytes: number): void
}

export interface PrimaryCalls {
  hello(): void
}

interface PooledWorker {
  worker: Worker
  remote: Remote<WorkerMembers>
  exited: Promise<void>
  /** The last that it reported. */
  stats?: ProcessStats
  /** Readings that came too late. Each is given only once, so the next caller takes it. */
  lateReadings: Promise<Map<string, Reading>>[]
}

const NO_COUNTS = new Tally().counts()

/** A worker that takes this long over a question or a purge is stuck, and could serve what was purged. */
const STUCK_MS = 10_000
/** Health, history and the status go on without a worker that is slower than this. */
const PATIENCE_MS = { reading: 500, stats: 2000 }
/** A worker that lived this long did not die of starting. */
const SETTLED_MS = 5000

/** Worker processes that answer visitors, as one. */
export class WorkerPool implements Members {
  readonly #size: number
  readonly #services: SiteServices
  /** Those that are listening. */
  readonly #pooled = new Set<PooledWorker>()
  readonly #workers = new Set<Worker>()
  readonly #ticketSecret = randomBytes(32).toString('base64')
  #config: Config
  #listeners: Listener[]
  #issued: Issued | undefined
  /** What workers that have gone had counted, so that totals never fall. */
  readonly #departed = { refused: 0, sites: new Map<string, Counts>() }
  #copiesBytes = 0
  #earlyDeaths = 0
  #turn = 0
  #running = false

  constructor(size: number, config: Config, services: SiteServices) {
    this.#size = size
    this.#config = config
    this.#listeners = config.listen
    this.#services = services
  }

  async listen(ranking: PageRow[]): Promise<string[]> {
    const share = ranking.map((row) => ({ ...row, requestRate: row.requestRate / this.#size }))
    this.#listeners = await tryListeners(this.#listeners)
    const urls = await Promise.all(Array.from({ length: this.#size }, () => this.#start(share)))
    this.#running = true
    // One may have died while the others were starting.
    for (let count = this.#workers.size; count < this.#size; count++) this.#replace()
    return urls[0] as string[]
  }

  async stats(): Promise<ProcessStats> {
    const asked = this.#askAll(async (member) =>
      Object.assign(member, { stats: await member.remote.stats() }),
    )
    await this.#within(PATIENCE_MS.stats, asked)
    const all = [...this.#pooled].flatMap((member) => member.stats ?? [])
    const statsOf = (name: string) => {
      const own = all.flatMap(({ sites }) => sites.get(name) ?? [])
      return {
        ...mergeStats(own, this.#departed.sites.get(name) ?? NO_COUNTS),
        store: mergeStores(own.map(({ store }) => store)),
      }
    }
    return {
      connections: sumOf(all, ({ connections }) => connections),
      refused: this.#departed.refused + sumOf(all, ({ refused }) => refused),
      sites: new Map(sitesOf(this.#config).all.map(({ name }) => [name, statsOf(name)])),
    }
  }

  async read(): Promise<Map<string, Reading>> {
    const all = await Promise.all([...this.#pooled].map((member) => this.#readOne(member)))
    const readingOf = (name: string) => mergeReadings(all.flatMap((sites) => sites?.get(name) ?? []))
    return new Map(sitesOf(this.#config).all.map(({ name }) => [name, readingOf(name)]))
  }

  async findPages(texts: string[], limit: number, site?: string): Promise<FoundPage[]> {
    const all = await this.#askAll(({ remote }) => remote.findPages(texts, limit, site))
    return new Shortlist(limit).add(...all.flat()).pages
  }

  async explain(url: string) {
    return this.#next().explain(url)
  }

  async pages(limit: number, site?: string): Promise<PageRow[]> {
    // A page may rank a little lower on one worker than over all.
    return mergeRankings(await this.#askAll((member) => member.remote.pages(limit * 2, site)), limit)
  }

  async warm(url: string, horizon: number) {
    return this.#next().warm(url, horizon)
  }

  async download(url: string, maxBytes: number) {
    return this.#next().download(url, maxBytes)
  }

  async useIssued(issued: Issued): Promise<void> {
    this.#issued = issued
    await this.#askAll(({ remote }) => remote.useIssued(issued))
  }

  /** The primary's copies take this much of the room for pages. */
  leaveRoom(copiesBytes: number): void {
    this.#copiesBytes = copiesBytes
    for (const { remote } of this.#pooled) remote.leaveRoom(copiesBytes)
  }

  async reload(config: Config): Promise<void> {
    const before = this.#config
    const [refusal] = await this.#configure(config)
    if (!refusal) return
    await this.#configure(before)
    throw refusal
  }

  async close(patience: number): Promise<void> {
    this.#running = false
    const pooled = [...this.#pooled]
    const starting = [...this.#workers].filter((worker) => !pooled.some((member) => member.worker === worker))
    for (const worker of starting) worker.process.kill('SIGKILL')
    const cancel = this.#services.clock.after(patience + STUCK_MS, () => this.#killAll())
    await Promise.allSettled(pooled.map((member) => member.remote.close(patience)))
    for (const { worker } of pooled) if (worker.isConnected()) worker.process.disconnect()
    await Promise.all(pooled.map((member) => member.exited))
    cancel()
  }

  /** Resolves with the errors of the workers that refused. */
  async #configure(config: Config): Promise<Error[]> {
    this.#config = config
    const refusals = await this.#askAll(({ remote }) =>
      remote.reload(config).catch((error: Error) => (remote.$closed ? undefined : error)),
    )
    return refusals.filter((refusal) => refusal !== undefined)
  }

  #keepCounts({ refused, sites }: ProcessStats): void {
    const departed = this.#departed
    departed.refused += refused
    for (const [name, stats] of sites)
      departed.sites.set(name, mergeCounts(departed.sites.get(name) ?? NO_COUNTS, stats))
  }

  #replace(): void {
    if (this.#running)
      this.#start([]).catch((err) => this.#services.log.error({ err }, 'cannot start a worker'))
  }

  /** Waits longer for each worker in a row that has not lived long. */
  #replaceAfter(livedMs: number): void {
    this.#earlyDeaths = livedMs < SETTLED_MS ? this.#earlyDeaths + 1 : 0
    const delay = this.#earlyDeaths > 1 ? backoffDelay(this.#earlyDeaths - 2) : 0
    this.#services.clock.after(delay, () => this.#replace())
  }

  #fork(): ReturnType<typeof forkWorker> {
    const onError = (err: Error) => this.#services.log.error({ err }, 'worker failed')
    try {
      return forkWorker(new URL('./worker.js', import.meta.url), isFrugal(this.#config), onError)
    } catch (error) {
      if (this.#running) this.#replaceAfter(0)
      throw error
    }
  }

  #killAll(): void {
    for (const worker of this.#workers) worker.process.kill('SIGKILL')
  }

  #next(): Remote<WorkerMembers> {
    const member = [...this.#pooled][this.#turn++ % this.#pooled.size]
    if (!member) throw new Error('no worker is running')
    return member.remote
  }

  async #readOne({ remote, lateReadings }: PooledWorker): Promise<Map<string, Reading> | undefined> {
    // It fails only if the worker has exited.
    const asked = lateReadings.shift() ?? remote.read().catch(() => new Map<string, Reading>())
    const sites = await this.#within(PATIENCE_MS.reading, asked)
    if (!sites) lateReadings.push(asked)
    return sites
  }

  /** Undefined if the answer takes longer. */
  #within<T>(ms: number, answer: Promise<T>): Promise<T | undefined> {
    const late = deferred<undefined>()
    return Promise.race([answer, late.promise]).finally(
      this.#services.clock.after(ms, () => late.resolve(undefined)),
    )
  }

  /** The answers of those that gave one. */
  async #askAll<T>(ask: (member: PooledWorker) => Promise<T>): Promise<T[]> {
    const answers = await Promise.allSettled(
      [...this.#pooled].map((member) => this.#watch(member.worker, ask(member))),
    )
    return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []))
  }

  #watch<T>(worker: Worker, answer: Promise<T>): Promise<T> {
    return answer.finally(this.#services.clock.after(STUCK_MS, () => worker.process.kill('SIGKILL')))
  }

  async #start(ranking: PageRow[]): Promise<string[]> {
    const { clock, log } = this.#services
    const { worker, channel } = this.#fork()
    this.#workers.add(worker)
    const startedAt = clock.now()
    const greeted = deferred<void>()
    const exited = deferred<void>()
    const calls: PrimaryCalls = { hello: greeted.resolve }
    const member: PooledWorker = {
      worker,
      remote: connect<WorkerMembers>(channel, POOL_TOPIC, calls, ['leaveRoom']),
      exited: exited.promise,
      lateReadings: [],
    }
    let disconnect: (() => void) | undefined
    worker.once('exit', (code, signal) => {
      this.#workers.delete(worker)
      this.#pooled.delete(member)
      if (member.stats) this.#keepCounts(member.stats)
      disconnect?.()
      member.remote.$close(new Error('a worker exited'))
      exited.resolve()
      greeted.resolve()
      if (!this.#running) return
      log.error({ worker: worker.process.pid, code, signal }, 'a worker exited: starting another')
      this.#replaceAfter(clock.now() - startedAt)
    })
    try {
      await greeted.promise
      const config = this.#config
      await member.remote.open({ ...config, listen: this.#listeners }, this.#ticketSecret)
      disconnect = serveWorker(channel, this.#services, (confirmed) => this.#watch(worker, confirmed))
      const issued = this.#issued
      if (issued) await member.remote.useIssued(issued)
      const urls = await member.remote.listen(ranking)
      this.#pooled.add(member)
      member.remote.leaveRoom(this.#copiesBytes)
      if (this.#issued && issued !== this.#issued) await member.remote.useIssued(this.#issued)
      if (config !== this.#config) await member.remote.reload(this.#config)
      return urls
    } catch (error) {
      worker.process.kill('SIGKILL')
      throw error
    }
  }
}

import { setTimeout as delay } from 'node:timers/promises'
import type { Logger } from 'pino'
import type { WallClock } from '../herd/clock.js'
import type { Purge } from '../herd/purge.js'
import { offerOf } from '../store/copies.js'
import type { SiteStores } from '../store/site-stores.js'
import type { CacheDirectory } from './cache-directory.js'
import type { DiskSettings } from './calls.js'
import { CannotRun } from './database-link.js'
import { Disk } from './disk.js'
import { claimVersion1, emptyTrash, migrateVersion1 } from './version-1.js'

const CHECK_EVERY_MS = 1000
/** After a new database could not be made, as on a full disk. */
const REOPEN_AFTER_MS = 10_000

/** A disk that hangs must keep the proxy neither from starting nor from exiting. */
const PATIENCE_MS = 15_000

const unlessHung = <T>(work: Promise<T>): Promise<T> =>
  Promise.race([
    work,
    delay(PATIENCE_MS, undefined, { ref: false }).then(() =>
      Promise.reject(new CannotRun('its disk does not answer')),
    ),
  ])

/**
 * Keeps a database open in the directory, and makes purges durable or says that it cannot.
 *
 * A purge is kept if the database has taken it, and the directory has been at its path ever since it was opened.
 * Otherwise the pages there are distrusted, and all of them must go.
 */
export class DiskKeeper {
  readonly #directory: CacheDirectory
  readonly #clock: WallClock
  readonly #log: Logger
  #settings!: DiskSettings
  #stores!: SiteStores
  #trusted = true
  /** A directory that was never opened keeps its pages until a purge needs them gone. */
  #mayDiscard = false
  #closed = false
  #reopenAt = 0
  #timer: NodeJS.Timeout | undefined
  #steps: Promise<void> = Promise.resolve()
  /** Steps that have not started, which all who ask meanwhile can share. */
  #nextConfirmation: Promise<void> | undefined
  #nextCheck: Promise<void> | undefined
  /** Unset while the directory is distrusted, or is empty because no database can be made in it. */
  disk: Disk | undefined

  constructor(directory: CacheDirectory, clock: WallClock, log: Logger) {
    this.#directory = directory
    this.#clock = clock
    this.#log = log
  }

  distrust(err: unknown): void {
    if (this.#trusted) this.#log.error({ err }, 'cannot use cache.directory: pages are served from memory')
    this.#trusted = false
    const ended = this.disk?.end()
    this.disk = undefined
    if (ended) this.#step(() => ended)
  }

  configure(settings: DiskSettings): void {
    this.#settings = settings
    this.disk?.configure(settings)
  }

  /** `stores` judge the pages that are written. */
  start(stores: SiteStores): Promise<void> {
    this.#stores = stores
    this.#timer = setInterval(() => this.#checkSoon(), CHECK_EVERY_MS).unref()
    return this.#step(async () => {
      if (this.#trusted) await this.#load().catch((error) => this.distrust(error))
    })
  }

  /** Resolves, with the number of pages on disk that it covered, once none of them can come back. */
  async purge(purge: Purge): Promise<number> {
    // If it fails, the directory has been distrusted.
    const removed = this.disk?.purge(purge).catch(() => 0)
    // A visitor's write is not a purge that was asked for, and must not wait for the disk.
    if (purge.onlyVolatile) return 0
    const count = await removed
    this.#nextConfirmation ??= this.#step(async () => {
      this.#nextConfirmation = undefined
      if (this.#closed) throw new Error('Herdgate has stopped')
      if (!(await this.#isTrusted())) await this.#startAfresh({ create: true })
    })
    await this.#nextConfirmation
    return count ?? 0
  }

  async close(): Promise<void> {
    clearInterval(this.#timer)
    this.#checkSoon()
    let closing: Disk | undefined
    const flushed = this.#step(async () => {
      this.#closed = true
      ;[closing, this.disk] = [this.disk, undefined]
      await closing?.flush()
      await closing?.end()
    })
    await unlessHung(flushed).catch(() => void (closing ?? this.disk)?.end())
  }

  #step(step: () => Promise<void>): Promise<void> {
    const done = this.#steps.then(step)
    this.#steps = done.catch(() => {})
    return done
  }

  async #load(): Promise<void> {
    const { path } = this.#directory
    const isOld = await claimVersion1(this.#directory)
    const disk = await this.#open().catch(async (err) => {
      if (err instanceof CannotRun) throw err
      this.#log.error({ err }, 'cannot open the pages in cache.directory: starting without them')
      await this.#directory.emptyPages()
      return this.#open()
    })
    this.disk = disk
    if (isOld) {
      this.#log.info('converting the pages in cache.directory')
      const counts = await migrateVersion1(path, disk, this.#stores, this.#clock)
      await this.#directory.sync()
      this.#log.info(counts, 'converted the pages in cache.directory')
    }
    emptyTrash(path)
    this.#mayDiscard = true
    const pages = [...disk.usage.values()].reduce((sum, usage) => sum + usage.pages, 0)
    this.#log.info({ pages }, 'opened the pages on disk')
  }

  async #open(): Promise<Disk> {
    const settings = this.#settings
    const disk: Disk = new Disk({
      folder: this.#directory.pagesPath,
      settings,
      clock: this.#clock,
      log: this.#log,
      offerOf: (copy) => {
        const policy = this.#stores.at(copy.address)?.policy
        return policy && offerOf(copy, policy, this.#clock)
      },
      onFailure: (error) => this.disk === disk && this.distrust(error),
    })
    await unlessHung(disk.open()).catch(async (error) => {
      await unlessHung(disk.end())
      throw error
    })
    if (settings !== this.#settings) disk.configure(this.#settings)
    return disk
  }

  #checkSoon(): void {
    if (!this.#mayDiscard || this.#closed) return
    this.#nextCheck ??= this.#step(async () => {
      this.#nextCheck = undefined
      if (this.#closed) return
      if (!(await this.#isTrusted())) await this.#startAfresh({ create: false })
      else if (!this.disk) await this.#reopen()
    }).catch(() => {})
  }

  async #isTrusted(): Promise<boolean> {
    if (this.#trusted && !(await this.#directory.isInPlace()))
      this.distrust(new Error('it has been moved, replaced or deleted'))
    return this.#trusted
  }

  async #startAfresh(options: { create: boolean }): Promise<void> {
    await this.#directory.reset(options)
    this.#trusted = true
    this.#mayDiscard = true
    this.#log.warn('cache.directory can be used again: its old pages have been discarded')
    await this.#reopen()
  }

  async #reopen(): Promise<void> {
    if (this.#clock.now() < this.#reopenAt) return
    try {
      await this.#directory.emptyPages()
      this.disk = await this.#open()
    } catch (err) {
      this.#reopenAt = this.#clock.now() + REOPEN_AFTER_MS
      this.#log.error({ err }, 'cannot write to cache.directory: pages are still served from memory')
    }
  }
}

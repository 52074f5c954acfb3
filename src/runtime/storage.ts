import { join } from 'node:path'
import type { Logger } from 'pino'
import type { Config } from '../config/schema.js'
import { CacheDirectory } from '../disk/cache-directory.js'
import type { DiskUsage } from '../disk/calls.js'
import type { Disk } from '../disk/disk.js'
import { DiskKeeper } from '../disk/disk-keeper.js'
import type { WallClock } from '../herd/clock.js'
import type { BackingStore } from '../herd/coordinator.js'
import type { Purge } from '../herd/purge.js'
import { DirectoryInUse } from '../store/directory-lock.js'
import type { SiteStores } from '../store/site-stores.js'
import { StateFile } from '../store/state-file.js'
import { RankingFile } from './ranking-file.js'

/** Without maxDisk, the directory has room for all that memory holds, though a page takes more of it. */
const DISK_FOR_MEMORY = 2
const LEAST_DEFAULT_DISK = 32 * 2 ** 20

/** Everything that `cache.directory` keeps. */
export class Storage {
  readonly #path: string
  readonly #directory: CacheDirectory
  readonly #keeper: DiskKeeper
  readonly ranking: RankingFile
  #stores!: SiteStores
  #maxBytes = 0
  readonly backing: BackingStore = {
    get: (request) => this.#keeper.disk?.get(request),
    lend: (request, onLoan) => this.#keeper.disk?.lend(request, onLoan) ?? false,
    put: (copy) => this.#keeper.disk?.put(copy),
  }

  private constructor(path: string, clock: WallClock, log: Logger) {
    this.#path = path
    this.#directory = new CacheDirectory(path)
    this.#keeper = new DiskKeeper(this.#directory, clock, log)
    this.ranking = new RankingFile(this.note('ranking'), clock, log)
  }

  /** Rejects only if the directory is in use: the site is better served from memory than not at all. */
  static async open(path: string, clock: WallClock, log: Logger): Promise<Storage> {
    const storage = new Storage(path, clock, log)
    try {
      await storage.#directory.open()
    } catch (error) {
      if (error instanceof DirectoryInUse) throw error
      storage.#keeper.distrust(error)
    }
    return storage
  }

  note<T>(name: string): StateFile<T> {
    return new StateFile(join(this.#path, name), () => this.#directory.isLocked)
  }

  /** Opens the pages. `stores` say which sites there are, now and later. */
  async load(stores: SiteStores, config: Config): Promise<void> {
    this.#stores = stores
    this.follow(config)
    await this.#keeper.start(stores)
  }

  /** Call it once the stores have followed the same settings. */
  follow({ cache }: Config): void {
    const sites = this.#stores.all.map(({ name, hosts, origins }) => ({ name, hosts, origins }))
    this.#maxBytes = cache.maxDisk ?? Math.max(LEAST_DEFAULT_DISK, cache.maxMemory * DISK_FOR_MEMORY)
    this.#keeper.configure({ sites, maxBytes: this.#maxBytes, purgeGrace: cache.purgeGrace })
  }

  usageOf(site: string): DiskUsage & { maxBytes: number } {
    return {
      pages: 0,
      bytes: 0,
      evictions: 0,
      ...this.#keeper.disk?.usage.get(site),
      maxBytes: this.#maxBytes,
    }
  }

  /** It does not count as a use. */
  async holds(address: string): Promise<boolean> {
    return (await this.#keeper.disk?.holds(address).catch(() => false)) ?? false
  }

  async findPages(...search: Parameters<Disk['find']>): ReturnType<Disk['find']> {
    return (await this.#keeper.disk?.find(...search)) ?? []
  }

  /**
   * Resolves, with the number of pages that it covered, once a crash could not undo a purge (rule 19). Rejects, with
   * a message for whoever asked, if that cannot be promised.
   */
  async purge(purge: Purge): Promise<number> {
    try {
      return await this.#keeper.purge(purge)
    } catch (cause) {
      throw new Error(
        `purged from memory only, so a restart could undo it: cannot use cache.directory (${(cause as Error).message})`,
        { cause },
      )
    }
  }

  async close(): Promise<void> {
    await this.#keeper.close()
    await this.#directory.close()
  }
}

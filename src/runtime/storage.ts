import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Logger } from 'pino'
import { DirectoryInUse, lockDirectory } from '../store/directory-lock.js'
import { Disk } from '../store/disk.js'
import type { PageStore } from '../store/page-store.js'
import type { PageRow } from '../store/ranking.js'
import { StateFile } from '../store/state-file.js'

const SAVED_RANKS = 5000

/** Everything that `cache.directory` keeps. */
export class Storage {
  readonly #ranking: StateFile<PageRow[]>
  disk: Disk | undefined

  private constructor(
    private readonly directory: string,
    private readonly unlock: () => void,
    private readonly log: Logger,
  ) {
    this.#ranking = this.note('ranking')
  }

  /** Undefined if the directory cannot be used: the site is better served from memory than not at all. */
  static async open(directory: string, log: Logger): Promise<Storage | undefined> {
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 })
      return new Storage(directory, await lockDirectory(directory), log)
    } catch (err) {
      if (err instanceof DirectoryInUse) throw err
      log.error({ err }, 'cannot use cache.directory: pages will not survive a restart')
      return undefined
    }
  }

  note<T>(name: string): StateFile<T> {
    return new StateFile(join(this.directory, name))
  }

  /** Fills the store, mirrors it from then on, and returns the saved ranking. */
  load(store: PageStore, origins: () => string[], now: number): PageRow[] {
    try {
      const disk = new Disk(this.directory, store, origins, this.log)
      disk.load(now)
      this.disk = disk
    } catch (err) {
      this.log.error({ err }, 'cannot use cache.directory: pages will not survive a restart')
    }
    return this.#ranking.read() ?? []
  }

  async saveRanking(top: (limit: number) => Promise<PageRow[]>): Promise<void> {
    try {
      const rows = await top(SAVED_RANKS)
      if (rows.length > 0) await this.#ranking.write(rows)
    } catch (err) {
      this.log.debug({ err }, 'cannot save the ranking')
    }
  }

  async close(): Promise<void> {
    await this.disk?.close()
    this.unlock()
  }
}

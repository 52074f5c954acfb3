import type { Logger } from 'pino'
import type { WallClock } from '../herd/clock.js'
import type { BackingStore, ClaimRequest, Copy, LoanRequest, OnLoan } from '../herd/coordinator.js'
import { type Mark, type Purge, PurgeLog, purgedSince } from '../herd/purge.js'
import { HostTable, hostnameIn } from '../policy/host-table.js'
import { type Offer, payloadOf } from '../store/forms.js'
import { ownCopy } from '../store/rendition.js'
import type {
  DiskSettings,
  DiskSite,
  DiskUsage,
  FoundPage,
  Moment,
  Saved,
  Unwritten,
  Wanted,
} from './calls.js'
import { DatabaseLink, Killed } from './database-link.js'
import { type OnReply, ReadQueue } from './read-queue.js'
import type { Found } from './replies.js'
import { entryIn } from './rows.js'
import { WriteQueue } from './write-queue.js'

const COMPLAIN_EVERY_MS = 60_000
/** A disk that hangs must not fill the proxy's memory. */
const MAX_UNFINISHED_PURGES = 100_000

interface DiskParts {
  folder: string
  settings: DiskSettings
  clock: WallClock
  log: Logger
  offerOf(copy: Copy): Offer | undefined
  /** The database can no longer be relied on to lose the pages that are purged. */
  onFailure(error: unknown): void
}

/** Here and below the fields are named, since spreading them is slow. */
function savedIn(found: Found, site: string): Saved | undefined {
  const [bytes, compressed] = [found.page, found.compressed].map((form) => {
    const payload = form && payloadOf(form)
    return payload && ownCopy(payload)
  })
  const { id, address, tags, volatile, keys, at, until, purgedAt } = entryIn(found.entry)
  return bytes && { id, site, address, tags, volatile, keys, at, until, purgedAt, bytes, compressed }
}

/** The pages in `cache.directory`, as a store behind those in memory. */
export class Disk implements BackingStore {
  /** By site. */
  readonly usage = new Map<string, DiskUsage>()
  readonly #parts: DiskParts
  readonly #link: DatabaseLink
  readonly #reads: ReadQueue
  readonly #writes = new WriteQueue((batch) => this.#write(batch))
  readonly #purges = new PurgeLog()
  /** The purges that the database has yet to finish, oldest first, each by the mark before it. */
  readonly #unfinished = new Map<Mark, Promise<unknown>>()
  #sites!: HostTable<DiskSite>
  /** The database's time, less the clock's. */
  #offset = 0
  #complainedAt = -Infinity

  constructor(parts: DiskParts) {
    const { folder, clock } = parts
    this.#parts = parts
    this.#reads = new ReadQueue((wanted, onReply) => this.#read(wanted, onReply), clock)
    this.#link = new DatabaseLink({
      opening: () => ({ ...parts.settings, folder, wall: clock.wall() }),
      used: (sites) => {
        for (const [name, usage] of sites) this.usage.set(name, usage)
      },
      onKilled: ({ message }) => parts.log.warn(`${message}: starting another`),
      onFailure: (error) => this.#fail(error),
    })
    this.#follow(parts.settings)
  }

  /** Call `end` if it rejects. */
  async open(): Promise<void> {
    const askedAt = this.#parts.clock.now()
    this.#offset = (await this.#link.open()) - askedAt
  }

  configure(settings: DiskSettings): void {
    this.#follow(settings)
    this.#link.configure(settings).catch((error) => this.#fail(error))
  }

  get(request: ClaimRequest): Copy | undefined | Promise<Copy | undefined> {
    const { key, address, have } = request
    const unwritten = this.#writes.latest(address, key)
    if (unwritten) return this.#copyOf(unwritten, have)
    const site = this.#sites.find(hostnameIn(address))?.name
    if (site === undefined || this.#reads.isStalled) return undefined
    return new Promise((resolve) =>
      this.#find([key, address, 'both', site, have ?? []], (found) => {
        // Another worker's build may have ended meanwhile.
        const latest = this.#writes.latest(address, key) ?? (found && savedIn(found, site))
        resolve(latest && this.#copyOf(latest, have))
      }),
    )
  }

  lend({ key, address, site, takesGzip }: LoanRequest, onLoan: OnLoan): boolean {
    if (this.#reads.isStalled || this.#writes.has(address)) return false
    this.#find([key, address, takesGzip ? 'compressed' : 'plain', site], (found) =>
      onLoan(found && { bytes: found.page, age: this.#ageOf(found), term: found.term }),
    )
    return true
  }

  put(copy: Copy): void {
    const page = this.#saved(copy)
    const fits = copy.bytes.length <= this.#parts.settings.maxBytes / 4
    if (fits && this.#writes.add(page)) return
    if (fits) this.#complain('it is not keeping up')
    const queued = this.#writes.purge({ hard: true, addresses: [copy.address] })
    this.#supersede([...queued, page]).catch(() => {})
  }

  /** Resolves with the number of pages that it covers, once no crash could bring them back. */
  async purge(purge: Purge): Promise<number> {
    // Copies go by their site's name, which another machine's purge may not have among its hosts.
    const named = { ...purge, siteHosts: this.#sites.concernedBy(purge).map(({ name }) => name) }
    const unwritten = this.#writes.purge(named)
    const time = this.#time
    const [, written] = await Promise.all([
      this.#supersede(unwritten),
      this.#remove(named, (calls) => calls.purge(purge, time)),
    ])
    return unwritten.length + written
  }

  async holds(address: string): Promise<boolean> {
    return this.#writes.has(address) || (!this.#reads.isStalled && this.#link.calls.holds(address))
  }

  /** The first pages whose address contains the text, in any letter case. `age` is in milliseconds. */
  async find(
    text: string,
    limit: number,
    site?: string,
  ): Promise<(Omit<FoundPage, 'at'> & { age: number })[]> {
    const found = this.#reads.isStalled ? [] : await this.#link.calls.find(text, limit, site)
    return found.map(({ at, ...page }) => ({ ...page, age: this.#time - at }))
  }

  /** Resolves once these pages are on the disk. */
  async moveIn(copies: Copy[]): Promise<void> {
    const pages = copies.map((copy) => this.#saved(copy))
    const complaint = await this.#link.calls.write(pages, this.#now)
    if (complaint) throw new Error(complaint)
  }

  /** Writes what is left, and the time. */
  async flush(): Promise<void> {
    await this.#writes.flush()
    await Promise.allSettled([...this.#unfinished.values(), this.#write([])])
  }

  /** Lets go of the files, and writes nothing more. */
  end(): Promise<void> {
    return this.#link.end()
  }

  /** The database's. */
  get #time(): number {
    return this.#parts.clock.now() + this.#offset
  }

  get #now(): Moment {
    return { time: this.#time, wall: this.#parts.clock.wall() }
  }

  #follow(settings: DiskSettings): void {
    this.#parts.settings = settings
    this.#sites = new HostTable(settings.sites)
    this.#writes.maxBytes = settings.maxBytes
  }

  #saved(copy: Copy): Saved {
    const { id, site, address, tags, volatile, keys, variesOn, isError, bytes, compressible } = copy
    const time = this.#time
    const [at, until] = [time - copy.age, time + copy.keepFor]
    const offer = this.#parts.offerOf(copy)
    return {
      id,
      site,
      address,
      tags,
      volatile,
      keys,
      variesOn,
      isError,
      at,
      until,
      bytes,
      compressible,
      offer,
    }
  }

  #copyOf(page: Saved, have: string[] | undefined): Copy | undefined {
    const { id, site, address, tags, volatile, keys, bytes, compressed } = page
    if (have?.includes(id)) return undefined
    const age = this.#ageOf(page)
    const keepFor = page.until - page.at - age
    const purgedAgo = page.purgedAt === undefined ? undefined : this.#ageOf({ at: page.purgedAt })
    return { id, site, address, tags, volatile, keys, age, keepFor, purgedAgo, bytes, compressed }
  }

  #ageOf({ at }: Pick<Saved, 'at'>): number {
    return Math.max(0, this.#time - at)
  }

  /** It finds nothing that a purge covers, though the database may not have come to that yet. */
  #find(wanted: Wanted, onReply: OnReply): void {
    const since = this.#unfinished.keys().next().value ?? this.#purges.end
    this.#reads.add(wanted, (found) => {
      const isPurged = found && since.next && purgedSince(since, { ...entryIn(found.entry), site: wanted[3] })
      onReply(isPurged ? undefined : found)
    })
  }

  async #read(wanted: Wanted[], onReply: OnReply): Promise<void> {
    let left = wanted.length
    try {
      await this.#link.read(wanted, (found) => {
        left--
        onReply(found)
      })
    } catch (error) {
      this.#fail(error)
      while (!(error instanceof Killed) && left-- > 0) onReply(undefined)
    }
  }

  /** It is not tried again, since it could then come after a purge that was meant for it. */
  async #write(pages: Saved[]): Promise<void> {
    const complaint = await this.#link.calls.write(pages, this.#now).catch((error) => {
      this.#fail(error)
      this.#supersede(pages).catch(() => {})
    })
    if (complaint) this.#complain(complaint)
  }

  /** For pages that are not written. Otherwise their old copies would come back once they have left memory. */
  async #supersede(pages: Saved[]): Promise<void> {
    if (pages.length === 0) return
    const labels = pages.map(
      ({ address, site, keys, variesOn, isError, at }): Unwritten => ({
        address,
        site,
        keys,
        variesOn,
        isError,
        at,
      }),
    )
    await this.#remove({ hard: true, addresses: pages.map(({ address }) => address) }, (calls) =>
      calls.supersede(labels),
    )
  }

  /** Reads bring nothing that `hiding` covers until the call has ended. */
  async #remove<T>(hiding: Purge, call: (calls: DatabaseLink['calls']) => Promise<T>): Promise<T> {
    const attempt = (): Promise<T> =>
      call(this.#link.calls).catch((error) => {
        this.#fail(error)
        return error instanceof Killed ? attempt() : Promise.reject(error)
      })
    const [before, finished] = [this.#purges.end, attempt()]
    this.#purges.add(hiding, this.#parts.clock.now())
    if (this.#unfinished.set(before, finished).size > MAX_UNFINISHED_PURGES)
      this.#fail(new Error('its disk does not answer'))
    const result = await finished
    this.#unfinished.delete(before)
    return result
  }

  #fail(error: unknown): undefined {
    if (!(error instanceof Killed)) this.#parts.onFailure(error)
  }

  #complain(cause: string): void {
    const { clock, log } = this.#parts
    if (clock.now() - this.#complainedAt < COMPLAIN_EVERY_MS) return
    this.#complainedAt = clock.now()
    log.error({ cause }, 'cannot write to cache.directory: pages are still served from memory')
  }
}

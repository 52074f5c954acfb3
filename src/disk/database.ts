import { setImmediate as nextTurn } from 'node:timers/promises'
import { allocated } from '../garbage.js'
import type { Purge } from '../herd/purge.js'
import { HostTable, hostnameIn } from '../policy/host-table.js'
import { urlOf } from '../policy/key.js'
import { unseal } from '../store/envelope.js'
import { gzipForm, payloadOf, plainForm } from '../store/forms.js'
import type { PageRecord } from '../store/record.js'
import { displaces, MAX_VARIANTS } from '../store/variants.js'
import type {
  DatabaseCalls,
  DiskSettings,
  Entry,
  FoundPage,
  Moment,
  Opening,
  ProxyCalls,
  Saved,
  Unwritten,
  Wanted,
} from './calls.js'
import { Eviction } from './eviction.js'
import { bytesIn, Ledger, type Partition } from './ledger.js'
import { LongChanges } from './long-changes.js'
import { Purges } from './purges.js'
import type { ReplyWriter } from './replies.js'
import { entryIn, type Place, placeIn, type Row, sealed } from './rows.js'
import { StaleCopies } from './stale-copies.js'
import { costOf, type Tables } from './tables.js'

/** The rest of the limit is for what a transaction frees, which LMDB can use only two transactions later. */
const FILLED_SHARE = 0.92
/** A file never shrinks, so one that is this far over a lowered limit is replaced. */
const MAX_EXCESS = 1.2
/** If the clock is further back than this at a start, nobody can tell how old the pages are. */
const MAX_STEP_BACK_MS = 60_000
const SEARCHED_AT_ONCE = 4096

/** Lifetimes are not known here, so any page may be fresh. */
const replaces = (page: Unwritten, old: Entry) => displaces(page, old, true)

/** The pages on disk, for all sites. It blocks on the disk, and so runs in a process of its own. */
export class Database implements Omit<DatabaseCalls, 'open'> {
  readonly #tables: Tables
  readonly #ledger: Ledger
  readonly #eviction: Eviction
  readonly #longChanges: LongChanges
  readonly #stale = new StaleCopies(() => this.#clear())
  readonly #purges: Purges
  #maxBytes = 0

  constructor(tables: Tables, proxy: Pick<ProxyCalls, 'used'>) {
    this.#tables = tables
    this.#ledger = new Ledger(tables, (changed) =>
      proxy.used(
        changed.map((site) => [
          site.name,
          { pages: site.pages, bytes: bytesIn(site), evictions: this.#eviction.counts.get(site.name) ?? 0 },
        ]),
      ),
    )
    this.#eviction = new Eviction(this.#ledger)
    this.#longChanges = new LongChanges(this.#ledger)
    this.#purges = new Purges(this.#ledger, this.#longChanges, this.#stale)
  }

  /** Returns the database's time. */
  open({ wall, ...settings }: Opening): number {
    const ledger = this.#ledger
    ledger.takeOver()
    const { seen = { time: wall, wall } } = ledger.header
    const time = seen.time + Math.max(0, wall - seen.wall)
    const origins = new Map(settings.sites.map((site) => [site.name, site.origins]))
    const isCurrent = (partition: Partition) =>
      wall >= seen.wall - MAX_STEP_BACK_MS &&
      partition.origins.some((url) => origins.get(partition.name)?.includes(url))
    this.configure(settings, isCurrent)
    ledger.transact(() => ledger.note({ seen: { time, wall } }))
    return time
  }

  configure({ sites, maxBytes, purgeGrace }: DiskSettings, isCurrent = (_: Partition) => true): void {
    const ledger = this.#ledger
    if (maxBytes < (ledger.header.maxBytes ?? 0) && this.#tables.fileSize > maxBytes * MAX_EXCESS)
      throw new Error('its file is larger than cache.maxDisk now allows')
    this.#maxBytes = maxBytes
    this.#purges.graceMs = purgeGrace
    ledger.transact(() => {
      ledger.note({ maxBytes })
      const [before, next] = [ledger.sites, new HostTable(sites)]
      for (const partition of before.all)
        if (!isCurrent(partition) || !next.keepsPages(partition, before)) ledger.drop(partition)
      for (const site of sites) {
        const own = before.named(site.name)
        ledger.assign(site, own?.isDropped ? undefined : own)
      }
    })
    this.#stale.end(() => true)
  }

  read([key, address, form, site, have]: Wanted, replies: ReplyWriter): void {
    const partition = this.#partitionOf({ address, site })
    const current = partition && this.#tables.placeOf(partition.id, address, key)
    // What is lent must be fresh.
    const place = current ?? (partition && form === 'both' ? this.#stalePlace(site, address, key) : undefined)
    if (!place || (have?.length && have.includes(entryIn(place.entry).id))) {
      replies.nothing()
      return
    }
    const { serial, at, entry, size, pageSize } = place
    const start = form === 'compressed' && size > pageSize ? pageSize : 0
    const end = form === 'plain' ? pageSize : size
    this.#eviction.wasRead(serial)
    const offset = replies.found(at, entry, (start > 0 ? end : pageSize) - start, end - start)
    this.#tables.copy(serial, start, end, replies.bytes, offset)
  }

  write(pages: Saved[], now: Moment): string | undefined {
    const ledger = this.#ledger
    const room = this.#maxBytes * FILLED_SHARE - Math.max(0, this.#tables.fileSize - this.#maxBytes)
    // A page that is spared moves, and a purge that is under way could miss it.
    const usefulAt = this.#purges.underWay > 0 ? undefined : now.time
    try {
      ledger.transact(() => {
        ledger.note({ seen: now })
        for (const page of pages) this.#add(page, room, usefulAt)
      })
      return undefined
    } catch (error) {
      // The disk is probably full. Later writes and purges can use what this frees within the file.
      const bytes = pages.reduce((sum, page) => sum + page.bytes.length, 0)
      ledger.transact(() => {
        for (const page of pages) this.#removeReplaced(page)
        this.#eviction.shrinkTo(ledger.bytes - bytes)
      })
      return (error as Error).message
    }
  }

  supersede(pages: Unwritten[]): void {
    this.#ledger.transact(() => {
      for (const page of pages) this.#removeReplaced(page)
    })
  }

  purge(purge: Purge, at: number): Promise<number> {
    return this.#purges.run(purge, at)
  }

  holds(address: string): boolean {
    const partition = this.#partitionOf({ address })
    return partition !== undefined && this.#tables.at(partition.id, address).length > 0
  }

  async find(text: string, limit: number, site: string | undefined): Promise<FoundPage[]> {
    const found: FoundPage[] = []
    const lowerText = text.toLowerCase()
    const matches = (address: string) => address.toLowerCase().includes(lowerText)
    let searched = 0
    for (const partition of this.#ledger.sites.all.filter(
      ({ name }) => site === undefined || name === site,
    )) {
      let last: string | undefined
      for (const row of this.#tables.startingWith(partition.id, '', matches)) {
        const page = row && row.entry.address !== last && this.#described(row)
        if (page && found.push(page) === limit) return found
        last = row?.entry.address
        if (++searched % SEARCHED_AT_ONCE === 0) await nextTurn()
      }
    }
    return found
  }

  #stalePlace(site: string, address: string, key: string): Place | undefined {
    for (const { partition, purgedAt } of this.#stale.of(site)) {
      const place = partition === undefined ? undefined : this.#tables.placeOf(partition, address, key)
      if (place)
        return placeIn(sealed({ serial: place.serial, entry: { ...entryIn(place.entry), purgedAt } }))
    }
    return undefined
  }

  #described(row: Row): FoundPage | undefined {
    const payload = payloadOf(this.#tables.bytesOf(row).subarray(0, row.entry.pageSize))
    const page = payload && unseal<PageRecord>(payload, Infinity)
    return page && { url: urlOf(page.facts.key), bytes: page.body.length, at: row.entry.at }
  }

  #partitionOf({ address, site }: Pick<Unwritten, 'address' | 'site'>): Partition | undefined {
    const partition = this.#ledger.sites.find(hostnameIn(address))
    return site === undefined || site === partition?.name ? partition : undefined
  }

  /** False if a later copy is there. */
  #removeReplaced(page: Unwritten): boolean {
    const partition = this.#partitionOf(page)
    const rows = partition ? this.#tables.at(partition.id, page.address) : []
    const replaced = rows.filter(({ entry }) => replaces(page, entry))
    if (replaced.some(({ entry }) => entry.at > page.at)) return false
    // As in memory, only the latest variant makes way, so that a flood of them cannot evict a page.
    for (const row of replaced.length > 0 ? replaced : rows.slice(MAX_VARIANTS - 1)) this.#ledger.remove(row)
    for (const { partition: id } of partition ? this.#stale.of(partition.name) : [])
      for (const row of id === undefined ? [] : this.#tables.at(id, page.address))
        if (replaces(page, row.entry)) this.#ledger.remove(row)
    return true
  }

  #add(page: Saved, room: number, usefulAt: number | undefined): void {
    const { id, address, tags, volatile, keys, variesOn, isError, at, until, compressed, offer } = page
    const partition = this.#partitionOf(page)
    if (!partition || !this.#removeReplaced(page)) return
    const plain = plainForm(page.bytes, offer)
    const bytes = compressed ? Buffer.concat([plain, gzipForm(compressed, offer)]) : plain
    const entry = {
      id,
      address,
      tags,
      volatile,
      keys,
      variesOn,
      isError,
      at,
      until,
      size: bytes.length,
      pageSize: plain.length,
    }
    this.#eviction.shrinkTo(room - costOf(entry), usefulAt)
    this.#ledger.add(partition, entry, bytes)
    allocated(bytes.length)
  }

  /** A failure here shows at the next write. */
  #clear(): void {
    this.#longChanges
      .run(this.#eviction.clearing((partition) => this.#stale.spares(partition)))
      .catch(() => {})
  }
}

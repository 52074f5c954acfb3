import type { Purge } from '../herd/purge.js'
import { coveredBy } from './covered.js'
import type { Ledger, Partition } from './ledger.js'
import type { LongChanges } from './long-changes.js'
import type { Row } from './rows.js'
import type { Grace, StaleCopies } from './stale-copies.js'

/** Takes the pages that purges cover out of their sites' partitions. */
export class Purges {
  readonly #ledger: Ledger
  readonly #longChanges: LongChanges
  readonly #stale: StaleCopies
  /** How long a softly purged page may cover its refresh. */
  graceMs = 0
  underWay = 0

  constructor(ledger: Ledger, longChanges: LongChanges, stale: StaleCopies) {
    this.#ledger = ledger
    this.#longChanges = longChanges
    this.#stale = stale
  }

  /** Resolves with the number of pages covered, once no crash could bring them back. */
  async run(purge: Purge, at: number): Promise<number> {
    const sites = this.#ledger.sites.concernedBy(purge)
    const isNarrowed = purge.onlyId !== undefined || purge.onlyVolatile
    const purgedAt = purge.hard || isNarrowed || this.graceMs === 0 ? undefined : at
    return purge.all && !isNarrowed ? this.#dropAll(sites, purgedAt) : this.#takeOut(purge, sites, purgedAt)
  }

  /** `purgedAt` is set if the pages may still cover their refresh. */
  #dropAll(sites: readonly Partition[], purgedAt: number | undefined): number {
    const ledger = this.#ledger
    ledger.transact(() => {
      for (const site of sites) {
        ledger.drop(site)
        ledger.assign(site)
      }
    })
    if (purgedAt === undefined) this.#stale.end(({ site }) => sites.some(({ name }) => name === site))
    else
      for (const { name, id, pages } of sites)
        if (pages > 0) this.#stale.begin({ site: name, partition: id, purgedAt }, this.graceMs)
    return sites.reduce((sum, { pages }) => sum + pages, 0)
  }

  async #takeOut(purge: Purge, sites: readonly Partition[], purgedAt: number | undefined): Promise<number> {
    const [ledger, stale] = [this.#ledger, this.#stale]
    // Whatever is written from here on was built after the purge.
    const lastSerial = ledger.header.serial
    let count = 0
    const graceFor = (site: Partition): Grace | undefined => {
      if (purgedAt === undefined) return undefined
      const grace = { site: site.name, partition: undefined, purgedAt }
      stale.begin(grace, this.graceMs)
      return grace
    }
    const due = sites.map((site) => ({ site, grace: graceFor(site) }))
    function* each(partition: number | undefined, take: (row: Row) => void) {
      for (const row of partition === undefined ? [] : coveredBy(purge, ledger.tables, partition)) {
        if (row && row.serial <= lastSerial) take(row)
        yield
      }
    }
    function* steps() {
      for (const { site, grace } of due) {
        yield* each(site.id, (row) => {
          if (grace) grace.partition = ledger.setAside(row, site, grace.partition)
          else ledger.remove(row)
          count++
        })
        // Pages move only from a newer one to an older, so none slips past.
        for (const other of grace ? [] : stale.of(site.name))
          yield* each(other.partition, (row) => ledger.remove(row))
      }
    }
    this.underWay++
    await this.#longChanges.run(steps()).finally(() => this.underWay--)
    const graces = new Set(due.map(({ grace }) => grace))
    if (purgedAt !== undefined) stale.end((grace) => grace.partition === undefined && graces.has(grace))
    return count
  }
}

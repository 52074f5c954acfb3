import { QUERIED_SHARE } from '../store/store.js'
import { bytesIn, type Ledger, type Partition } from './ledger.js'
import type { Row } from './rows.js'

/** How many pages are remembered as read. Beyond that, the memory starts again. */
const MAX_MARKED = 250_000
/** A page that is spared is written again, so this bounds the writes for each byte that is freed. */
const SPARED_IN_A_ROW = 3

function oldestIn({ tables }: Ledger, partition: Partition): Row {
  const queue = partition.bytes[1] > bytesIn(partition) * QUERIED_SHARE ? 1 : 0
  const row = tables.oldest(partition.id, queue)
  if (!row) throw new Error('the database is damaged')
  return row
}

/** Frees room: purged pages first, then the oldest of the largest site, unless it has been read since. */
export class Eviction {
  readonly #ledger: Ledger
  readonly #read = new Set<number>()
  #spared = 0
  /** By site, since the start. */
  readonly counts = new Map<string, number>()

  constructor(ledger: Ledger) {
    this.#ledger = ledger
  }

  wasRead(serial: number): void {
    if (this.#read.size === MAX_MARKED) this.#read.clear()
    this.#read.add(serial)
  }

  /** A step removes one page of a dropped partition. */
  *clearing(isSpared?: (partition: Partition) => boolean): Generator<void> {
    for (;;) {
      // Looked up at each step, since a transaction that fails replaces them all.
      const dropped = this.#ledger.dropped(isSpared)
      if (!dropped) return
      yield this.#ledger.remove(oldestIn(this.#ledger, dropped))
    }
  }

  /** A page is spared only if it is still of use at `usefulAt`. */
  shrinkTo(bytes: number, usefulAt = Infinity): void {
    const ledger = this.#ledger
    const clearing = this.clearing()
    while (ledger.bytes > Math.max(0, bytes)) if (clearing.next().done) this.#evictOne(usefulAt)
  }

  #evictOne(usefulAt: number): void {
    const ledger = this.#ledger
    const largest = ledger.sites.all.reduce((a, b) => (bytesIn(b) > bytesIn(a) ? b : a))
    const row = oldestIn(ledger, largest)
    const isSpared =
      this.#read.delete(row.serial) && usefulAt < row.entry.until && this.#spared < SPARED_IN_A_ROW
    this.#spared = isSpared ? this.#spared + 1 : 0
    const bytes = isSpared ? ledger.tables.bytesOf(row) : undefined
    ledger.remove(row)
    if (bytes) ledger.add(largest, row.entry, bytes)
    else this.counts.set(largest.name, (this.counts.get(largest.name) ?? 0) + 1)
  }
}

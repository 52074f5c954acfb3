import { crc32 } from 'node:zlib'

// A row has its URL's hash, the count of recalled bytes when its page was last among them, how often in a row that
// has come back while memory would still have held it, and whether it is being read.
const [HASH, RECALLED_AT, RETURNS, IS_BEING_READ, ROW] = [0, 1, 2, 3, 4]
/** A URL may have any of four rows in a run. */
const RUN = ROW * 4
const LEAST_RUNS = 256

/** The share of memory that other pages may have filled meanwhile, by how often in a row it has come back in time. */
const SHARES_BY_RETURNS = [1 / 32, 1 / 8, 1 / 2]
/** In a small memory, such a share would be less than a page or two. */
const LEAST_BYTES = 256 * 1024

/**
 * The pages that have lately come from the disk or the primary. It is a table of numbers with a fixed size, since an
 * object for each page of a large catalogue would cost a tenth of its hit.
 */
export class Recalls {
  readonly #runs: number
  #table: Float64Array | undefined
  #bytes = 0

  constructor(maxBytes: number) {
    this.#runs = Math.max(LEAST_RUNS, Math.floor(maxBytes / RUN / Float64Array.BYTES_PER_ELEMENT))
  }

  /** A URL that has none takes the one that was used least lately. */
  rowFor(url: string): number {
    const rows = this.#rows
    const hash = crc32(url)
    const first = (hash % this.#runs) * RUN
    let oldest = first
    for (let row = first; row < first + RUN; row += ROW) {
      if (rows[row + HASH] === hash) return row
      if (this.isBeingRead(oldest) || (!this.isBeingRead(row) && this.#since(row) > this.#since(oldest)))
        oldest = row
    }
    rows[oldest + HASH] = hash
    rows[oldest + RECALLED_AT] = -Infinity
    rows[oldest + RETURNS] = 0
    this.setBeingRead(oldest, false)
    return oldest
  }

  isKnown(row: number): boolean {
    return this.#since(row) < Infinity
  }

  /**
   * Whether the page should displace one in `memory` bytes. That costs as much as several more reads, so it must come
   * back far sooner than memory would have lost it, or else in time again and again.
   */
  isWorthKeeping(row: number, memory: number): boolean {
    const share = SHARES_BY_RETURNS[this.#rows[row + RETURNS] as number] ?? 1
    return this.#since(row) < Math.max(memory * share, Math.min(memory, LEAST_BYTES))
  }

  /** The page has come, and would take `bytes` of `memory`. */
  note(row: number, bytes: number, memory: number): void {
    const rows = this.#rows
    rows[row + RETURNS] = this.#since(row) < memory ? (rows[row + RETURNS] as number) + 1 : 0
    this.#bytes += bytes
    rows[row + RECALLED_AT] = this.#bytes
  }

  isBeingRead(row: number): boolean {
    return this.#rows[row + IS_BEING_READ] === 1
  }

  setBeingRead(row: number, isBeingRead: boolean): void {
    this.#rows[row + IS_BEING_READ] = Number(isBeingRead)
  }

  /** Most sites never fill their memory. */
  get #rows(): Float64Array {
    this.#table ??= new Float64Array(this.#runs * RUN).fill(-Infinity)
    return this.#table
  }

  /** The bytes of the other pages that have come since this one last did. */
  #since(row: number): number {
    return this.#bytes - (this.#rows[row + RECALLED_AT] as number)
  }
}

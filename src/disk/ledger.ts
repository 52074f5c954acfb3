import { randomUUID } from 'node:crypto'
import { HostTable } from '../policy/host-table.js'
import type { DiskSite, Moment } from './calls.js'
import type { Row } from './rows.js'
import { costOf, LAYOUT, queueOf, type Tables } from './tables.js'

/** One site's pages. Purging them all gives the site a new partition, and leaves the old one to be cleared. */
export interface Partition extends DiskSite {
  readonly id: number
  pages: number
  /** For each queue. */
  bytes: [number, number]
  isDropped: boolean
}

interface Header {
  layout: number
  /** The process that opened the file last. One whose proxy was killed may not have noticed yet. */
  owner: string
  /** The last number given to a page or a partition. */
  serial: number
  seen?: Moment
  maxBytes?: number
}

export const bytesIn = ({ bytes }: Partition): number => bytes[0] + bytes[1]

/** The database's header and partitions, held in memory and saved with each transaction that changes them. */
export class Ledger {
  readonly #owner = randomUUID()
  readonly #changed = new Set<Partition>()
  readonly #onCommit: (changed: Partition[]) => void
  #isHeaderChanged = false
  #sites: HostTable<Partition> | undefined
  header!: Readonly<Header>
  partitions!: Map<number, Partition>
  /** Over all partitions, dropped ones too. */
  bytes = 0

  constructor(
    readonly tables: Tables,
    onCommit: (changed: Partition[]) => void,
  ) {
    this.#onCommit = onCommit
  }

  get sites(): HostTable<Partition> {
    this.#sites ??= new HostTable([...this.partitions.values()].filter(({ isDropped }) => !isDropped))
    return this.#sites
  }

  /** A dropped partition that still has pages. */
  dropped(isSpared?: (partition: Partition) => boolean): Partition | undefined {
    for (const partition of this.partitions.values())
      if (partition.isDropped && partition.pages > 0 && !isSpared?.(partition)) return partition
    return undefined
  }

  /** Must come first. */
  takeOver(): void {
    this.tables.transact(() => {
      this.#load()
      if (this.header.layout !== LAYOUT) throw new Error('its file has the layout of another version')
      this.note({ owner: this.#owner })
      this.#save()
    })
  }

  /** All of `change` is on the disk on return, or else none of it. */
  transact(change: () => void): void {
    try {
      this.tables.transact(() => {
        if (this.tables.notes<Header>('header')[0]?.owner !== this.#owner)
          throw new Error('another process has taken the database')
        change()
        this.#save()
      })
    } catch (error) {
      this.#load()
      throw error
    }
    const changed = [...this.#changed].filter(({ isDropped }) => !isDropped)
    this.#changed.clear()
    if (changed.length > 0) this.#onCommit(changed)
  }

  note(facts: Partial<Header>): void {
    this.header = { ...this.header, ...facts }
    this.#isHeaderChanged = true
  }

  /** Gives a site a partition, or its own a new description. */
  assign({ name, hosts, origins }: DiskSite, own?: Partition): void {
    this.#set({ ...(own ?? this.#empty()), name, hosts, origins })
  }

  drop(partition: Partition): void {
    partition.isDropped = true
    this.#set(partition)
  }

  add({ id }: Partition, entry: Row['entry'], bytes: Uint8Array): void {
    const row = { partition: id, serial: this.#nextSerial(), entry }
    this.tables.add(row, bytes)
    this.#count(row, 1)
  }

  remove(row: Row): void {
    this.tables.remove(row)
    this.#count(row, -1)
  }

  /** Moves a site's page to a dropped partition, and returns that. It is a new one unless `into` is still there. */
  setAside(row: Row, site: DiskSite, into: number | undefined): number {
    const known = into === undefined ? undefined : this.partitions.get(into)
    const partition = known ?? { ...site, ...this.#empty() }
    if (!known) this.drop(partition)
    const moved = { ...row, partition: partition.id }
    this.tables.move(row, moved)
    this.#count(row, -1)
    this.#count(moved, 1)
    return partition.id
  }

  #empty(): Omit<Partition, keyof DiskSite> {
    return { id: this.#nextSerial(), pages: 0, bytes: [0, 0], isDropped: false }
  }

  #nextSerial(): number {
    this.note({ serial: this.header.serial + 1 })
    return this.header.serial
  }

  #set(partition: Partition): void {
    const before = this.partitions.get(partition.id)
    if (before) this.#changed.delete(before)
    this.partitions.set(partition.id, partition)
    this.#changed.add(partition)
    this.#sites = undefined
  }

  #count({ partition: id, entry }: Row, sign: 1 | -1): void {
    const partition = this.partitions.get(id) as Partition
    const bytes = sign * costOf(entry)
    partition.pages += sign
    partition.bytes[queueOf(entry.address)] += bytes
    this.bytes += bytes
    this.#changed.add(partition)
  }

  #save(): void {
    if (this.#isHeaderChanged) this.tables.setNote('header', 0, this.header)
    this.#isHeaderChanged = false
    for (const partition of this.#changed) {
      const isCleared = partition.isDropped && partition.pages === 0
      if (isCleared) this.partitions.delete(partition.id)
      this.tables.setNote('partition', partition.id, isCleared ? undefined : partition)
    }
  }

  #load(): void {
    const partitions = this.tables.notes<Partition>('partition')
    this.header = this.tables.notes<Header>('header')[0] ?? { layout: LAYOUT, owner: '', serial: 0 }
    this.partitions = new Map(partitions.map((partition) => [partition.id, partition]))
    this.bytes = partitions.reduce((sum, partition) => sum + bytesIn(partition), 0)
    this.#changed.clear()
    this.#sites = undefined
  }
}

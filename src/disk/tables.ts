import { createHash } from 'node:crypto'
import { type Key, open, type RootDatabase } from 'lmdb'
import { hostnameIn } from '../policy/host-table.js'
import { seal } from '../store/envelope.js'
import type { Entry } from './calls.js'
import { factsIn, type Place, placeIn, type Row, rowIn, sealed } from './rows.js'

/** Pages with a query, of which a crawler can make any number, are evicted from a queue of their own. */
export type Queue = 0 | 1
export const queueOf = (address: string): Queue => (address.includes('?') ? 1 : 0)

/** The version of the keys and values below. */
export const LAYOUT = 3

/** The first part of each key. */
const NOTE = 0
const BY_ADDRESS = 1
const BY_TAG = 2
const BY_AGE = 3

/** LMDB takes keys of up to 1,978 bytes, and a character may need three. */
const MAX_KEY_TEXT = 400
/** For a page's key, which follows its address. */
const MAX_VARIANT_TEXT = 200
/** It sorts after every text and number. */
const LAST = Buffer.of(255)
const PAGE_SIZE = 4096
/**
 * What fits in one of LMDB's pages beside its header. A longer value needs adjacent free pages, and with bodies of
 * mixed sizes the file then grows to over twice what it holds.
 */
const CHUNK_SIZE = PAGE_SIZE - 24
const KEY_OVERHEAD = 40
const NOTHING = Buffer.alloc(0)

/** The other keys start with a number, and so sort before its first byte. */
const chunkKey = Buffer.alloc(11, 'c')

/** It is overwritten by the next. A key of parts would take longer to encode than to find. */
function keyOfChunk(serial: number, chunk: number): Buffer {
  chunkKey.writeUIntBE(serial, 1, 6)
  chunkKey.writeUInt32BE(chunk, 7)
  return chunkKey
}

/** It keeps its beginning, so that a prefix is still a range of keys. */
const clipped = (text: string, most = MAX_KEY_TEXT): string =>
  text.length <= most ? text : text.slice(0, most) + createHash('sha1').update(text).digest('base64url')

/** What an entry is filed under in its partition. No two pages there have the same first key. */
type Name = [address: string, key: string]

const nameOf = (address: string, key: string): Name => [clipped(address), clipped(key, MAX_VARIANT_TEXT)]
const nameOfEntry = ({ address, keys }: Entry): Name => nameOf(address, keys[0] as string)

const chunksIn = (size: number): number => Math.ceil(size / CHUNK_SIZE)

/** The room that a page takes in the file, where the nodes of a B-tree may be half empty. */
export function costOf(entry: Entry): number {
  const { address, tags = [], keys, size } = entry
  const name = nameOfEntry(entry)
  const texts = [address, ...name, ...name, ...keys, ...tags, ...tags]
  const index = texts.reduce((sum, text) => sum + text.length + KEY_OVERHEAD, chunksIn(size) * KEY_OVERHEAD)
  return Math.floor(size / CHUNK_SIZE) * PAGE_SIZE + Math.min(PAGE_SIZE, 2 * (size % CHUNK_SIZE)) + 2 * index
}

/** Without overlappingSync, a commit returns only once it is on the disk. */
const openFile = (path: string): RootDatabase<Buffer> =>
  open({ path, noSubdir: false, encoding: 'binary', overlappingSync: false, pageSize: PAGE_SIZE })

/** The layout of the LMDB file. Every change must be made within `transact`. */
export class Tables {
  readonly #folder: string
  #db: RootDatabase<Buffer>

  constructor(folder: string) {
    this.#folder = folder
    this.#db = openFile(folder)
  }

  get fileSize(): number {
    return ((this.#db.getStats() as { lastPageNumber: number }).lastPageNumber + 1) * PAGE_SIZE
  }

  /** Unmaps the file, every part of which counts as this process's memory once it has been read. */
  reopen(): void {
    // With no asynchronous read or write under way, it has closed on return.
    void this.#db.close()
    this.#db = openFile(this.#folder)
  }

  transact(change: () => void): void {
    this.#db.transactionSync(() => void change())
  }

  notes<T>(kind: string): T[] {
    return [...this.#under([NOTE, kind])].map((key) => factsIn<T>(this.#get(key)))
  }

  setNote(kind: string, id: number, facts: unknown): void {
    if (facts === undefined) this.#db.removeSync([NOTE, kind, id])
    else this.#db.putSync([NOTE, kind, id], seal(facts))
  }

  add(row: Row, bytes: Uint8Array): void {
    const { serial, entry } = row
    this.#index(row)
    const whole = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    for (let chunk = 0; chunk < chunksIn(entry.size); chunk++)
      this.#db.putSync(
        keyOfChunk(serial, chunk),
        whole.subarray(chunk * CHUNK_SIZE, (chunk + 1) * CHUNK_SIZE),
      )
  }

  remove(row: Row): void {
    const { serial, entry } = row
    this.#unindex(row)
    for (let chunk = 0; chunk < chunksIn(entry.size); chunk++) this.#db.removeSync(keyOfChunk(serial, chunk))
  }

  /** To another partition. Its bytes stay where they are. */
  move(from: Row, to: Row): void {
    this.#unindex(from)
    this.#index(to)
  }

  /** The page under this key, which takes one step, or else the latest that answers it. */
  placeOf(partition: number, address: string, key: string): Place | undefined {
    const [stored, variant] = nameOf(address, key)
    const value = this.#get([BY_ADDRESS, partition, stored, variant])
    if (value) return placeIn(value)
    const row = this.at(partition, address).findLast(({ entry }) => entry.keys.includes(key))
    return row && placeIn(sealed(row))
  }

  /** Copies a range of a page's bytes. */
  copy(serial: number, start: number, end: number, into: Buffer, offset: number): void {
    for (let at = start; at < end; ) {
      const skipped = at % CHUNK_SIZE
      const length = Math.min(CHUNK_SIZE - skipped, end - at)
      const found = this.#db.getBinaryFast(keyOfChunk(serial, (at - skipped) / CHUNK_SIZE))
      const target = offset + at - start
      // The gap shows in the page's checksum.
      if (!found || found.length < skipped + length) into.fill(0, target, target + length)
      else into.set(new Uint8Array(found.buffer, found.byteOffset + skipped, length), target)
      at += length
    }
  }

  bytesOf({ serial, entry }: Row): Buffer {
    const bytes = Buffer.allocUnsafe(entry.size)
    this.copy(serial, 0, entry.size, bytes, 0)
    return bytes
  }

  /** Oldest first. */
  at(partition: number, address: string): Row[] {
    const start = [BY_ADDRESS, partition, clipped(address)]
    return [...this.#db.getRange({ start, end: [...start, LAST] })]
      .map(({ value }) => rowIn(partition, value))
      .sort((a, b) => a.serial - b.serial)
  }

  oldest(partition: number, queue: Queue): Row | undefined {
    const [key] = this.#under([BY_AGE, partition, queue], 1)
    return key && this.#bySerial(partition, queue, key[3] as number)
  }

  /** As `at`, for a caller that pauses between them. */
  *eachAt(partition: number, address: string): Generator<Row | undefined> {
    for (const key of this.#under([BY_ADDRESS, partition, clipped(address)])) yield this.#row(key)
  }

  *tagged(partition: number, tag: string): Generator<Row | undefined> {
    for (const [, , , serial, queue] of this.#under([BY_TAG, partition, clipped(tag)]))
      yield this.#bySerial(partition, queue as Queue, serial as number)
  }

  /** Yields undefined for an address that `wants` turns down, so that a caller can pause in a long search. */
  *startingWith(partition: number, prefix: string, wants = (_: string) => true): Generator<Row | undefined> {
    const beginning = prefix.slice(0, MAX_KEY_TEXT)
    for (const key of this.#keys([BY_ADDRESS, partition, beginning], [BY_ADDRESS, partition + 1])) {
      const address = key[2] as string
      if (!address.startsWith(beginning)) return
      yield wants(address) ? this.#row(key) : undefined
    }
  }

  *hostnames(partition: number): Generator<string> {
    for (let from = ''; ; ) {
      const [key] = this.#keys([BY_ADDRESS, partition, from], [BY_ADDRESS, partition + 1], 1)
      if (!key) return
      const hostname = hostnameIn(key[2] as string)
      yield hostname
      // The character after the slash that ends it.
      from = `${hostname}0`
    }
  }

  #index(row: Row): void {
    const { partition, serial, entry } = row
    const [name, queue] = [nameOfEntry(entry), queueOf(entry.address)]
    this.#db.putSync([BY_ADDRESS, partition, ...name], sealed(row))
    this.#db.putSync([BY_AGE, partition, queue, serial], Buffer.from(JSON.stringify(name)))
    for (const tag of entry.tags ?? [])
      this.#db.putSync([BY_TAG, partition, clipped(tag), serial, queue], NOTHING)
  }

  #unindex({ partition, serial, entry }: Row): void {
    const queue = queueOf(entry.address)
    this.#db.removeSync([BY_ADDRESS, partition, ...nameOfEntry(entry)])
    this.#db.removeSync([BY_AGE, partition, queue, serial])
    for (const tag of entry.tags ?? []) this.#db.removeSync([BY_TAG, partition, clipped(tag), serial, queue])
  }

  #bySerial(partition: number, queue: Queue, serial: number): Row | undefined {
    const name = this.#get([BY_AGE, partition, queue, serial])
    return name && this.#row([BY_ADDRESS, partition, ...JSON.parse(name.toString())])
  }

  #row(key: Key[]): Row | undefined {
    const value = this.#get(key)
    return value && rowIn(key[1] as number, value)
  }

  /** The value is overwritten by the next. */
  #get(key: Key[]): Buffer | undefined {
    const found = this.#db.getBinaryFast(key)
    // It is a shared buffer, of which `length` alone tells how much is the value.
    return found?.subarray(0, found.length)
  }

  /** The keys that add to `start`. */
  #under(start: Key[], atOnce?: number): Generator<Key[]> {
    return this.#keys(start, [...start, LAST], atOnce)
  }

  /** No cursor stays open between keys, so a caller may change the file, or pause across transactions. */
  *#keys(first: Key[], end: Key[], atOnce = 64): Generator<Key[]> {
    for (let start = first; ; ) {
      const keys = [
        ...this.#db.getKeys({ start, end, limit: atOnce, exclusiveStart: start !== first }),
      ] as Key[][]
      yield* keys
      if (keys.length < atOnce) return
      start = keys.at(-1) as Key[]
    }
  }
}

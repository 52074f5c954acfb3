// An entry as it is stored.
import { bodyStartIn, seal, unseal } from '../store/envelope.js'
import type { Entry } from './calls.js'

/** An entry and where it is. Serial numbers rise in the order of writing, and are never used again. */
export interface Row {
  partition: number
  serial: number
  entry: Entry
}

/** What a read needs of an entry. It follows the entry as four doubles, so that a read parses no JSON. */
export interface Place extends Pick<Entry, 'at' | 'size' | 'pageSize'> {
  serial: number
  /** Sealed, and overwritten when the file is next read. */
  entry: Buffer
}

function damaged(): never {
  throw new Error('the database is damaged')
}

export const factsIn = <T>(value: Buffer | undefined): T => ((value && unseal<T>(value)) ?? damaged()).facts

export const entryIn = (sealed: Buffer): Entry => factsIn<Entry>(sealed)

export function sealed({ serial, entry }: Omit<Row, 'partition'>): Buffer {
  const place = Buffer.alloc(32)
  for (const [index, number] of [serial, entry.at, entry.size, entry.pageSize].entries())
    place.writeDoubleBE(number, index * 8)
  return seal(entry, place)
}

export function placeIn(entry: Buffer): Place {
  const start = bodyStartIn(entry) || damaged()
  return {
    serial: entry.readDoubleBE(start),
    at: entry.readDoubleBE(start + 8),
    size: entry.readDoubleBE(start + 16),
    pageSize: entry.readDoubleBE(start + 24),
    entry,
  }
}

export const rowIn = (partition: number, value: Buffer): Row => ({
  partition,
  serial: placeIn(value).serial,
  entry: entryIn(value),
})

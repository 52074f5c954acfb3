import { deserialize, serialize } from 'node:v8'
import { type Expiry, expiryFrom, softlyPurged } from '../herd/expiry.js'
import type { Ttls } from './options.js'

/** What one load gave. It has no lifetime: each caller judges it by its own. */
export interface Loaded {
  value: unknown
  loadMs: number
  /** The share of softTtl that jitter takes. */
  shortening: number
}

export interface Entry extends Loaded {
  /** Empty unless it is shared. */
  id: string
  /** When the load ended, by this process's clock. */
  loadedAt: number
  /** When a soft delete ended its freshness. */
  staleAt: number | undefined
}

export function entryOf({ value, loadMs, shortening }: Loaded, id: string, loadedAt: number): Entry {
  return { value, loadMs, shortening, id, loadedAt, staleAt: undefined }
}

export function expiryOf({ loadedAt, shortening, staleAt }: Entry, { soft, hard }: Ttls): Expiry {
  const spans = { fresh: soft, staleWhileRevalidate: 0, staleIfError: 0, staleIfDown: 0 }
  const expiry = expiryFrom(loadedAt, spans, shortening)
  if (hard > soft) expiry.staleFor = loadedAt + hard - expiry.freshUntil
  return staleAt === undefined ? expiry : softlyPurged(expiry, staleAt, Infinity)
}

export function encode(loaded: Loaded): Buffer {
  try {
    return serialize(loaded)
  } catch (cause) {
    throw new TypeError(
      `a value shared through Redis must suit structuredClone: ${(cause as Error).message}`,
      { cause },
    )
  }
}

/** Undefined if a newer Node wrote it. */
export function decode(bytes: Uint8Array): Loaded | undefined {
  try {
    return deserialize(bytes)
  } catch {
    return undefined
  }
}

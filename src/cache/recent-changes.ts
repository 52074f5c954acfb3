import { createHash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { covers, type Labels, type Purge } from '../herd/purge.js'
import { visitorAddress } from '../policy/forwarding.js'
import type { CacheRequest } from '../policy/request.js'

/** How long a browser has to follow a redirect, and the least that a purge is remembered for. */
const REMEMBER_MS = 10_000
const MAX_PURGES = 10_000
const MAX_WRITE_BYTES = 4 * 2 ** 20

export interface TimedPurge {
  purge: Purge
  at: number
}

/** A hash, since it travels to Redis and nothing there needs the address itself. */
export const writerOf = (request: CacheRequest): string =>
  createHash('sha1').update(visitorAddress(request)).digest('base64url')

/** When the last of these purges that cover a page will have settled, if any does. */
export function settledAt(purges: TimedPurge[], labels: Labels): number | undefined {
  const last = purges.findLast(({ purge }) => covers(purge, labels))
  return last && last.at + (last.purge.settlesIn ?? 0)
}

/** The purges and the redirected writes of the last seconds (rule 18). */
export class RecentChanges {
  /** Oldest first. */
  #purges: TimedPurge[] = []
  #lastSettledAt = -Infinity
  /** When a write was answered, by the address that it was redirected to, alone and with its writer. */
  readonly #writes = new LRUCache<string, number>({
    maxSize: MAX_WRITE_BYTES,
    sizeCalculation: (_, key) => key.length + 100,
  })
  #lastWriteAt = -Infinity

  addPurge(purge: Purge, at: number, grace: number): void {
    const purges = this.#purges
    const from = at - Math.max(grace, REMEMBER_MS)
    while (purges.length >= MAX_PURGES || (purges[0]?.at ?? at) < from) purges.shift()
    purges.push({ purge, at })
    this.#lastSettledAt = Math.max(this.#lastSettledAt, at + (purge.settlesIn ?? 0))
  }

  addWrite({ by, address }: NonNullable<Purge['write']>, at: number): void {
    this.#writes.set(address, at).set(`${address} ${by}`, at)
    this.#lastWriteAt = at
  }

  /** Purges whose change may not be saved yet, so that a fetch that starts now can still miss it. */
  unsettled(now: number): TimedPurge[] {
    if (now >= this.#lastSettledAt) return []
    return this.#purges.filter(({ purge, at }) => now < at + (purge.settlesIn ?? 0))
  }

  wasPurged(labels: Labels, now: number, grace: number): boolean {
    return this.#had((purge) => covers(purge, labels), now, grace)
  }

  wasAnyTagPurged(now: number, grace: number): boolean {
    return this.#had(({ tags = [] }) => tags.length > 0, now, grace)
  }

  #had(matches: (purge: Purge) => boolean, now: number, grace: number): boolean {
    const from = now - Math.max(grace, REMEMBER_MS)
    return this.#purges.some(({ purge, at }) => at >= from && matches(purge))
  }

  /** Whether anybody's write has just been redirected to this address. */
  hasWriter(address: string, now: number): boolean {
    return now - this.#lastWriteAt < REMEMBER_MS && this.#writtenAt(address, now) !== undefined
  }

  /** When this visitor's write was redirected to the page that they ask for, if it just was. */
  wroteAt(request: CacheRequest, now: number): number | undefined {
    return this.#writtenAt(`${request.address} ${writerOf(request)}`, now)
  }

  #writtenAt(key: string, now: number): number | undefined {
    const at = this.#writes.peek(key)
    return at !== undefined && now - at < REMEMBER_MS ? at : undefined
  }
}

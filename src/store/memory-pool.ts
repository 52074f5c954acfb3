import type { Holds } from './holds.js'

/** Bodies on their way in or out may fill this share. */
const IN_FLIGHT_SHARE = 0.5
/** From this share on, the pool counts as full. */
const FULL_SHARE = 0.9

export interface PoolMember {
  readonly pageBytes: number
  evictOne(): void
}

/** The memory that a process's sites share. Whoever has most gives way, so no site can take another's fair part. */
export class MemoryPool {
  readonly members = new Set<PoolMember>()
  /** Bytes of bodies on their way in or out. */
  inFlight = 0
  maxBytes = 0
  /** There is room for one such body in flight, even in a worker whose pool is smaller. */
  largestBody = 0
  /** Once it holds this much, pages that have just been built are left to the primary. */
  newPagesUpTo = Infinity

  constructor(readonly holds: Holds) {}

  get spare(): number {
    return Math.max(this.maxBytes * IN_FLIGHT_SHARE, this.largestBody) - this.inFlight
  }

  get bytes(): number {
    let bytes = this.inFlight
    for (const member of this.members) bytes += member.pageBytes
    return bytes
  }

  get isFull(): boolean {
    return this.bytes >= this.maxBytes * FULL_SHARE
  }

  trim(): void {
    for (;;) {
      // Bodies in flight beyond their share take nothing more from the pages.
      let bytes = Math.min(this.inFlight, this.maxBytes * IN_FLIGHT_SHARE)
      let largest: PoolMember | undefined
      let most = 0
      for (const member of this.members) {
        const { pageBytes } = member
        bytes += pageBytes
        if (pageBytes <= most) continue
        largest = member
        most = pageBytes
      }
      if (bytes <= this.maxBytes || !largest) return
      largest.evictOne()
    }
  }
}

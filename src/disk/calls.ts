import type { Copy } from '../herd/coordinator.js'
import type { Purge } from '../herd/purge.js'
import type { Hosted } from '../policy/host-table.js'
import type { Offer } from '../store/forms.js'
import type { Variant } from '../store/variants.js'

export const TOPIC = 'disk'
/** In the database's process: where each batch of `Wanted` comes as a frame of JSON, and where the replies go. */
export const REQUEST_DESCRIPTOR = 4
export const REPLY_DESCRIPTOR = 5

/** A copy with its times in the database's own, which runs on across restarts and never steps. */
export interface Saved extends Omit<Copy, 'age' | 'keepFor' | 'purgedAgo'> {
  at: number
  until: number
  /** It is never stored. */
  purgedAt?: number
  offer?: Offer
}

/** What is known of a page without reading it. */
export interface Entry extends Omit<Saved, 'bytes' | 'site' | 'compressible' | 'compressed' | 'offer'> {
  /** Of its forms together, and of the plain one, which comes first. */
  size: number
  pageSize: number
}

/** A page that is not to be written after all. */
export type Unwritten = Pick<Saved, 'address' | 'site' | 'at'> & Variant

export interface FoundPage {
  url: string
  bytes: number
  /** When it arrived, in the database's time. */
  at: number
}

/** A moment in the database's time, and what the wall clock said. */
export interface Moment {
  time: number
  wall: number
}

export interface DiskSite extends Hosted {
  /** What tells this site's pages from those of another that once had its hosts. */
  readonly origins: string[]
}

export interface DiskSettings {
  sites: DiskSite[]
  purgeGrace: number
  maxBytes: number
}

export interface DiskUsage {
  pages: number
  bytes: number
  evictions: number
}

export interface Opening extends DiskSettings {
  folder: string
  wall: number
}

/** Which of a page's bytes are read. `compressed` gives the plain ones if the page has no others. */
export type Form = 'plain' | 'compressed' | 'both'

/** Another site's page is not found, nor is one whose id is in `have`. */
export type Wanted = [key: string, address: string, form: Form, site: string, have?: string[]]

/** What the database's process does for the proxy. */
export interface DatabaseCalls {
  /** Resolves with the database's time. */
  open(opening: Opening): number
  configure(settings: DiskSettings): void
  /** Resolves with the cause if they were not written, but the database can go on. */
  write(pages: Saved[], now: Moment): string | undefined
  /** Removes the pages that these would have replaced. */
  supersede(pages: Unwritten[]): void
  /** Resolves with the number of pages covered, once their removal is on the disk. */
  purge(purge: Purge, at: number): Promise<number>
  holds(address: string): boolean
  find(text: string, limit: number, site: string | undefined): Promise<FoundPage[]>
}

export interface ProxyCalls {
  /** No more replies will come to a read. */
  cannotRead(error: unknown): void
  used(sites: [name: string, usage: DiskUsage][]): void
}

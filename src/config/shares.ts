import { availableParallelism } from 'node:os'
import type { Config } from './schema.js'

const RANKING_SHARE = 1 / 16
/** Of that. It gives about as many rows as the ranking has. */
const RECALLS_SHARE = 1 / 12
const LEAST_RANKING_BYTES = 4096
/** With less, the bodies that are on their way would set off one full collection after another. */
const LEAST_GARBAGE_BYTES = { all: 16 * 2 ** 20, each: 12 * 2 ** 20, frugal: 5 * 2 ** 20 }
const MOST_FRUGAL_MEMORY = 64 * 2 ** 20
/** Of the room for pages, the workers keep 1/8 at least. A quarter of that is for pages that nobody has asked for again. */
const NEW_PAGES_SHARE = 1 / 32
/** Few sites are ever short of it at once, and a share for each of hundreds would hold no page. */
const MAX_SITES_READING_AHEAD = 4

/** The most that a cap which is found from response times may be. */
const MAX_FOUND_CAP = 64

/** The most requests that PHP may be sent at once. */
export const mostConcurrent = ({ origin }: Config): number => origin.maxConcurrent ?? MAX_FOUND_CAP

export const workerCount = ({ workers }: Config): number =>
  workers === 'auto' ? availableParallelism() : workers

/** With workers, the primary keeps copies of their pages. */
export const storeCount = (config: Config): number => (workerCount(config) > 1 ? workerCount(config) + 1 : 1)

/** Whether the processes' own memory outweighs the pages, so that it is worth some CPU to keep it small. */
export const isFrugal = (config: Config): boolean =>
  workerCount(config) > 1 && config.cache.maxMemory <= MOST_FRUGAL_MEMORY

interface MemoryShares {
  /** For all sites and all processes together. */
  pages: number
  /** A worker that holds this much leaves the pages that it builds to the primary, if that keeps copies. */
  newPages: number
  /** The largest body that may be stored. */
  body: number
  /** For each site in each worker. */
  ranking: number
  /** Likewise, for knowing which pages have lately come from the disk. */
  recalls: number
  /** Likewise, for answers that are read ahead of slow clients. It comes on top of the others. */
  readAhead: number
  /** For each process's buffers that await collection. It too comes on top. */
  garbage: number
}

/** How `cache.maxMemory` divides, in bytes. */
export function memoryShares(config: Config): MemoryShares {
  const { maxMemory, maxPageSize } = config.cache
  const each = maxMemory / workerCount(config)
  const pages = maxMemory * (1 - RANKING_SHARE)
  const sites = config.sites?.length ?? 1
  const demand = (each * RANKING_SHARE) / sites
  return {
    pages,
    newPages: (pages * NEW_PAGES_SHARE) / workerCount(config),
    body: Math.min(maxPageSize, pages / 2),
    ranking: Math.max(LEAST_RANKING_BYTES, demand * (1 - RECALLS_SHARE)),
    recalls: demand * RECALLS_SHARE,
    readAhead: each / 2 / Math.min(sites, MAX_SITES_READING_AHEAD),
    garbage: Math.max(
      LEAST_GARBAGE_BYTES[isFrugal(config) ? 'frugal' : 'each'],
      Math.max(LEAST_GARBAGE_BYTES.all, maxMemory / 4) / storeCount(config),
    ),
  }
}

import { availableParallelism } from 'node:os'
import type { Config } from './schema.js'

const RANKING_SHARE = 1 / 16

export const workerCount = ({ workers }: Config): number =>
  workers === 'auto' ? availableParallelism() : workers

/** With workers, the copies that the primary keeps for them take a share like theirs. */
export const storeCount = (config: Config): number => (workerCount(config) > 1 ? workerCount(config) + 1 : 1)

/** How `cache.maxMemory` divides: the bytes for each process's pages and ranking, and for the largest body. */
export function memoryShares(config: Config): { pages: number; ranking: number; body: number } {
  const each = config.cache.maxMemory / storeCount(config)
  const pages = each * (1 - RANKING_SHARE)
  return { pages, ranking: each * RANKING_SHARE, body: Math.min(config.cache.maxPageSize, pages / 2) }
}

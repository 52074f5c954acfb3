import type { PassReason, RefusalReason } from '../policy/reasons.js'
import { addBuilds, type Builds } from './builds.js'

/** Each request is a `page` or a `call`. The other two divide the same time in other ways. */
export const COST_KINDS = ['page', 'call', 'bypass', 'crawler'] as const
export type CostKind = (typeof COST_KINDS)[number]

export interface BypassCause {
  reason: PassReason | RefusalReason
  /** The cookies, parameters or headers responsible. */
  names: string[]
  path: string
}

/** PHP's time for one page, background call, cause of bypass or crawler. */
export interface Cost {
  kind: CostKind
  name: string
  ms: number
  requests: number
  /** The part of `ms` that went to URLs with a query. */
  queryMs: number
  /** The part of `ms` that went to answers for one visitor. */
  unsharedMs: number
  /** Why the last such answer was not shared. */
  cause?: BypassCause
  builds?: Builds
}

export type Costs = Map<string, Cost>

/** Visitors choose the names, so the cheapest are dropped when there are this many. */
const MAX_COSTS = 2000
const KEPT_OF_A_KIND = 200

function costFor(costs: Costs, { kind, name }: Cost): Cost {
  // A page's name is a URL, which other tables have hashed already.
  const key = kind === 'page' ? name : `${kind} ${name}`
  let cost = costs.get(key)
  if (cost) return cost
  if (costs.size >= MAX_COSTS) keepCostliest(costs, () => KEPT_OF_A_KIND)
  cost = { kind, name, ms: 0, requests: 0, queryMs: 0, unsharedMs: 0, cause: undefined, builds: undefined }
  costs.set(key, cost)
  return cost
}

export function addCost(costs: Costs, cost: Cost): void {
  const known = costFor(costs, cost)
  known.ms += cost.ms
  known.requests += cost.requests
  known.queryMs += cost.queryMs
  known.unsharedMs += cost.unsharedMs
  known.cause = cost.cause ?? known.cause
  known.builds = addBuilds(known.builds, cost.builds)
}

export const costliestFirst = (costs: Costs): Cost[] => [...costs.values()].sort((a, b) => b.ms - a.ms)

export function keepCostliest(costs: Costs, most: (kind: CostKind) => number): void {
  const seen = { page: 0, call: 0, bypass: 0, crawler: 0 }
  for (const [key, { kind }] of [...costs].sort(([, a], [, b]) => b.ms - a.ms))
    if (++seen[kind] > most(kind)) costs.delete(key)
}

import { BusySet } from './busy-map.js'
import { Counts } from './counts.js'
import { PRIORITY_NAMES, Priority, type PriorityName } from './priority.js'
import { type Queued, WorkQueue } from './work-queue.js'

export interface GovernorLimits {
  maxConcurrent: number
  /** Whether that is only the most, and the cap is to be found from the origin's response times. */
  findsCap?: boolean
  maxQueue: number
  maxWait: number
  /** Whether work that a visitor waits for gives up sooner than that. */
  refusesEarly?: boolean
  /** The most slots that one address may hold with work that is not a buyer's. Default: a share of the cap. */
  maxForOne?: number
}

export interface ClientWork extends Queued {
  /** One browser, as far as can be told. Empty if it cannot. */
  client: string
  /** Set once its sender has left. */
  isLeft: boolean
}

/** A browser's most. What one client queues beyond it is no sign of a crowd. */
const MAX_COUNTED_FOR_ONE = 6

/** One site's work at an origin that other sites may share. */
export class SiteQueue<T extends ClientWork> {
  readonly waiting = new WorkQueue<T>()
  /** How many hold a slot, and how many of those do buyers' work. */
  active = 0
  activeForBuyers = 0
  /** The queued work of buyers, oldest first, which the line is steered by. */
  readonly backlog = new BusySet<T>()
  readonly refused = Object.fromEntries(PRIORITY_NAMES.map((name) => [name, 0])) as Record<
    PriorityName,
    number
  >
  readonly #queuedBy = new Counts()
  /** When one of its requests was last answered quickly. */
  quickAt = -Infinity
  /** Unset: the governor's. */
  limits: GovernorLimits | undefined

  add(entry: T): void {
    const { client, priority, isLeft } = entry
    const isOneOfMany = client !== '' && this.#queuedBy.of(client) >= MAX_COUNTED_FOR_ONE
    if (priority <= Priority.buyer && !isLeft && !isOneOfMany) this.backlog.add(entry)
    this.#queuedBy.add(client, 1)
    this.waiting.add(entry)
  }

  /** False if it was not queued. */
  delete(entry: T): boolean {
    const wasQueued = this.waiting.delete(entry)
    if (wasQueued) this.#forget(entry)
    return wasQueued
  }

  /** Removes and returns the next of those that `mayGo` accepts. */
  next(mayGo: (entry: T) => boolean): T | undefined {
    const entry = this.waiting.next(mayGo)
    if (entry) this.#forget(entry)
    return entry
  }

  #forget(entry: T): void {
    this.backlog.delete(entry)
    this.#queuedBy.add(entry.client, -1)
  }
}

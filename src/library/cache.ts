import { randomUUID } from 'node:crypto'
import { deserialize, serialize } from 'node:v8'
import { LRUCache } from 'lru-cache'
import { Hub } from '../cluster/hub.js'
import type { RedisCoordinator } from '../cluster/redis-coordinator.js'
import { type Clock, systemClock } from '../herd/clock.js'
import type { Copy, Result } from '../herd/coordinator.js'
import { decideReuse, type Expiry, expiryFrom, softlyPurged } from '../herd/expiry.js'
import { Flights, type Job, type Landing } from '../herd/flights.js'
import { Priority } from '../herd/governor.js'
import { type Purge, purgedSince } from '../herd/purge.js'
import {
  type CacheOptions,
  type GetOptions,
  readSettings,
  readTtls,
  type Settings,
  type Ttls,
} from './options.js'

interface Entry {
  id: string
  value: unknown
  expiry: Expiry
  startedAt: number
  buildMs: number
}

/** What a copy's bytes hold. Whoever reads it applies the lifetimes that its own caller gave. */
interface Shared {
  value: unknown
  buildMs: number
  draw: number
}

/** A load failed on another machine, or failed so lately that it was not tried again. */
export class LoadError extends Error {
  readonly code = 'HERDGATE_LOAD_FAILED'
}

/** Any key is one exact address: none can be taken for a path on every host. */
const addressOf = (key: string) => `:${key}`

/** Guards any expensive value as the proxy guards a page. */
export class Cache {
  readonly #settings: Settings
  readonly #clock: Clock
  readonly #entries: LRUCache<string, Entry>
  /** Made once Redis has been tried. */
  readonly #core: Promise<{ hub: Hub; flights: Flights<Entry>; redis?: RedisCoordinator }>

  constructor(options: CacheOptions) {
    this.#settings = readSettings(options)
    this.#clock = options.clock ?? systemClock
    this.#entries = new LRUCache({ maxSize: this.#settings.maxEntries, sizeCalculation: () => 1 })
    this.#core = this.#open()
  }

  /**
   * A fresh value returns at once. A stale one returns at once while one refresh runs. Otherwise `load` runs
   * once for all callers, who share its value or its error.
   */
  async get<T>(key: string, load: () => T | Promise<T>, options: GetOptions): Promise<T> {
    if (typeof key !== 'string') throw new TypeError('key: expected a string')
    const ttls = readTtls(options)
    const entry = this.#entries.get(key)
    const reuse =
      entry &&
      decideReuse(entry.expiry, this.#clock.now(), entry.buildMs, this.#settings.earlyRefresh, this.#clock)
    if (entry && reuse !== 'dead') {
      if (reuse !== 'fresh') this.#fly(key, load, ttls)
      return entry.value as T
    }
    const landing = await this.#fly(key, load, ttls)
    if (landing.kind === 'failed') throw landing.thrown ?? new LoadError(landing.failure.reason)
    if (landing.kind === 'private') throw new LoadError(landing.reason)
    // Another machine's copy may be stale already.
    if (this.#clock.now() >= landing.value.expiry.freshUntil && landing.finished === undefined)
      this.#fly(key, load, ttls)
    return landing.value.value as T
  }

  /** Drops a value everywhere, and the result of any load that has begun. With `soft`, it is only made stale. */
  async delete(key: string, { soft = false } = {}): Promise<void> {
    await (await this.#core).hub.purge({ hard: !soft, addresses: [addressOf(key)] })
  }

  async clear(): Promise<void> {
    await (await this.#core).hub.purge({ hard: true, all: true })
  }

  /** Closes the connections to Redis. */
  async close(): Promise<void> {
    await (await this.#core).redis?.close()
  }

  async #open() {
    const { redis: url, prefix, ca } = this.#settings
    const redis = url
      ? new (await import('../cluster/redis-coordinator.js')).RedisCoordinator({ redis: url, prefix, ca })
      : undefined
    const hub = new Hub(this.#clock, { upstream: redis })
    const flights = new Flights<Entry>(hub)
    hub.onPurge(async (purge) => {
      flights.purge(purge, this.#clock.now())
      return this.#purge(purge)
    })
    await redis?.connect()
    return { hub, flights, redis }
  }

  #purge({ all, addresses = [], hard }: Purge): number {
    const before = this.#entries.size
    if (all) this.#entries.clear()
    for (const key of addresses.map((address) => address.slice(1))) {
      const entry = this.#entries.peek(key)
      if (hard) this.#entries.delete(key)
      else if (entry) entry.expiry = softlyPurged(entry.expiry, this.#clock.now(), Infinity)
    }
    return before - this.#entries.size
  }

  async #fly(key: string, load: () => unknown, ttls: Ttls): Promise<Landing<Entry>> {
    const { flights, hub } = await this.#core
    return flights.join(key, Priority.miss, () => this.#job(key, load, ttls, flights, hub.shares)).landing
  }

  #entry(id: string, { value, buildMs, draw }: Shared, builtAt: number, { soft, hard }: Ttls): Entry {
    const spans = { fresh: soft, staleWhileRevalidate: 0, staleIfError: 0, staleIfDown: 0 }
    const expiry = { ...expiryFrom(builtAt, spans, this.#settings.jitter * draw), staleUntil: builtAt + hard }
    return { id, value, buildMs, startedAt: builtAt - buildMs, expiry }
  }

  /** False if a later load's value is there already. */
  #store(key: string, entry: Entry): boolean {
    if ((this.#entries.peek(key)?.startedAt ?? -Infinity) > entry.startedAt) return false
    this.#entries.set(key, entry)
    return true
  }

  #job(key: string, load: () => unknown, ttls: Ttls, flights: Flights<Entry>, shares: boolean): Job<Entry> {
    const clock = this.#clock
    const held = this.#entries.peek(key)
    const labels = { address: addressOf(key) }
    return {
      labels,
      have: held?.id,
      lockTimeout: this.#settings.lockTimeout,
      // A failed load is the callers' to retry.
      isCovered: () => true,
      adopt: (copy) => {
        const now = clock.now()
        const shared = readShared(copy)
        const entry = shared && this.#entry(copy.id, shared, now - copy.age, ttls)
        if (!entry || !this.#store(key, entry)) return undefined
        return now <
          (held && now < held.expiry.staleUntil ? entry.expiry.freshUntil : entry.expiry.staleUntil)
          ? entry
          : undefined
      },
      build: async (_, started) => {
        started()
        const since = flights.purges.end
        const startedAt = clock.now()
        try {
          const shared = {
            value: await this.#within(load),
            buildMs: clock.now() - startedAt,
            draw: clock.random(),
          }
          const entry = this.#entry(randomUUID(), shared, clock.now(), ttls)
          const copy = shares
            ? { ...labels, id: entry.id, keys: [key], age: 0, keepFor: ttls.hard, bytes: serialize(shared) }
            : undefined
          const stored = !purgedSince(since, labels) && this.#store(key, entry)
          const result: Result = stored ? { kind: 'built', copy } : { kind: 'abandoned' }
          return { kind: 'shared', value: entry, finished: Promise.resolve(result) }
        } catch (error) {
          queueMicrotask(() => this.#settings.onError?.(error, key))
          const failure = {
            status: 500,
            reason: error instanceof Error ? error.message : String(error),
            responded: true,
          }
          return { kind: 'failed', failure, thrown: error }
        }
      },
    }
  }

  /** A load that never settles must not hold its key for ever. */
  #within(load: () => unknown): Promise<unknown> {
    const { timeout } = this.#settings
    return new Promise((resolve, reject) => {
      const cancel = this.#clock.after(timeout, () =>
        reject(new LoadError(`the load took longer than ${timeout} ms`)),
      )
      Promise.resolve().then(load).then(resolve, reject).finally(cancel)
    })
  }
}

/** Undefined if a newer Node wrote it. */
function readShared(copy: Copy): Shared | undefined {
  try {
    return deserialize(copy.bytes)
  } catch {
    return undefined
  }
}

export function createCache(options: CacheOptions = {}): Cache {
  return new Cache(options)
}

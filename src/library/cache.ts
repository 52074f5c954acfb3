import { randomUUID } from 'node:crypto'
import { inspect } from 'node:util'
import { LRUCache } from 'lru-cache'
import { Hub } from '../cluster/hub.js'
import type { RedisCoordinator } from '../cluster/redis-coordinator.js'
import { Backoff } from '../herd/backoff.js'
import { type Clock, systemClock } from '../herd/clock.js'
import type { Copy, Result } from '../herd/coordinator.js'
import { decideReuse, staleUntil } from '../herd/expiry.js'
import { type FlightResult, Flights } from '../herd/flights.js'
import { Priority } from '../herd/priority.js'
import { type Purge, purgedSince } from '../herd/purge.js'
import { decode, type Entry, encode, entryOf, expiryOf } from './entry.js'
import {
  type CacheOptions,
  type GetOptions,
  readOptions,
  readTtls,
  type Settings,
  type Ttls,
} from './options.js'

/** A load ran out of time, or failed in another process. */
export class LoadError extends Error {
  override readonly name = 'LoadError'
  readonly code = 'HERDGATE_LOAD_FAILED'
}

interface Core {
  hub: Hub
  flights: Flights<Entry>
  redis: RedisCoordinator | undefined
}

/** Any key is one exact address: none can be taken for a path on every host. */
const addressOf = (key: string) => `:${key}`

function checkKey(key: string): void {
  if (typeof key !== 'string') throw new TypeError(`key: expected a string, not ${typeof key}`)
}

/** Guards any expensive value as the proxy guards a page. */
export class Cache {
  readonly #settings: Settings
  readonly #clock: Clock
  readonly #entries: LRUCache<string, Entry>
  readonly #backoff = new Backoff()
  /** Made once Redis has been tried. */
  readonly #core: Promise<Core>

  constructor(options: CacheOptions) {
    this.#settings = readOptions(options)
    this.#clock = options.clock ?? systemClock
    // With `max`, lru-cache would set aside room for every entry at once.
    this.#entries = new LRUCache({ maxSize: this.#settings.maxEntries, sizeCalculation: () => 1 })
    this.#core = this.#open()
  }

  /**
   * A fresh value returns at once. A stale one returns at once while one refresh runs. Otherwise `load` runs
   * once for all callers, who share its value or its error.
   */
  async get<T>(key: string, load: () => T | PromiseLike<T>, options: GetOptions): Promise<T> {
    checkKey(key)
    if (typeof load !== 'function') throw new TypeError('load: expected a function that returns the value')
    const ttls = readTtls(options)
    const clock = this.#clock
    const held = this.#entries.get(key)
    if (held) {
      const reuse = decideReuse(
        expiryOf(held, ttls),
        clock.now(),
        held.loadMs,
        this.#settings.earlyRefresh,
        clock,
      )
      if (reuse === 'stale' || reuse === 'refresh-early') this.#fly(key, load, ttls)
      if (reuse !== 'dead') return held.value as T
    }
    // Refreshes back off from a failing load, but a caller with nothing always gets a try.
    this.#backoff.succeeded(key)
    const result = await this.#fly(key, load, ttls)
    if (result.kind === 'private') throw new LoadError(result.reason)
    if (result.kind === 'failed')
      throw 'thrown' in result ? result.thrown : new LoadError(result.failure.reason)
    const adopted = result.finished === undefined
    if (adopted && clock.now() >= expiryOf(result.value, ttls).freshUntil) this.#fly(key, load, ttls)
    return result.value.value as T
  }

  /** Drops a value everywhere, and the result of any load that has begun. With `soft`, it is only made stale. */
  async delete(key: string, { soft = false }: { soft?: boolean } = {}): Promise<void> {
    checkKey(key)
    await (await this.#core).hub.purge({ hard: !soft, addresses: [addressOf(key)] })
  }

  /** Drops every value everywhere. */
  async clear(): Promise<void> {
    await (await this.#core).hub.purge({ hard: true, all: true })
  }

  /** Leaves Redis. The cache goes on working in this process. */
  async close(): Promise<void> {
    await (await this.#core).redis?.close()
  }

  async #open(): Promise<Core> {
    const { redis: url, prefix, ca, log } = this.#settings
    const redis = url
      ? new (await import('../cluster/redis-coordinator.js')).RedisCoordinator({
          redis: url,
          prefix,
          ca,
          log,
          // A script may end without closing its cache, and that must not clear the others' values.
          rollCall: false,
        })
      : undefined
    const hub = new Hub(this.#clock, { upstream: redis, backoff: this.#backoff })
    const flights = new Flights<Entry>(hub)
    hub.onPurge(async (purge) => {
      flights.purge(purge, this.#clock.now())
      this.#purge(purge)
      return 0
    })
    await redis?.connect()
    return { hub, flights, redis }
  }

  #purge({ all, addresses = [], hard }: Purge): void {
    if (all) this.#entries.clear()
    for (const key of addresses.map((address) => address.slice(1))) {
      const entry = this.#entries.peek(key)
      if (hard) this.#entries.delete(key)
      else if (entry) entry.staleAt ??= this.#clock.now()
    }
  }

  async #fly(key: string, load: () => unknown, ttls: Ttls): Promise<FlightResult<Entry>> {
    const core = await this.#core
    return core.flights.join(key, () => ({
      work: { priority: Priority.normal },
      labels: { address: addressOf(key) },
      have: this.#entries.peek(key)?.id,
      lockTimeout: this.#settings.lockTimeout,
      // A failed load is the callers' to retry.
      isCovered: () => true,
      adopt: (copy) => this.#adopt(key, copy, ttls),
      build: ({ mayStart }) => {
        mayStart()
        return this.#build(core, key, load, ttls)
      },
    })).result
  }

  /** False if a later load's value is there already. */
  #store(key: string, entry: Entry): boolean {
    const held = this.#entries.peek(key)
    if (held && held.loadedAt - held.loadMs > entry.loadedAt - entry.loadMs) return false
    this.#entries.set(key, entry)
    return true
  }

  /** A stale copy spares the load only for callers who have nothing to go on with. */
  #adopt(key: string, copy: Copy, ttls: Ttls): Entry | undefined {
    const now = this.#clock.now()
    const held = this.#entries.peek(key)
    const loaded = decode(copy.bytes)
    const entry = loaded && entryOf(loaded, copy.id, now - copy.age)
    if (!entry || !this.#store(key, entry)) return undefined
    const refreshing = held && now < staleUntil(expiryOf(held, ttls))
    const expiry = expiryOf(entry, ttls)
    return now < (refreshing ? expiry.freshUntil : staleUntil(expiry)) ? entry : undefined
  }

  async #build(
    { flights, hub }: Core,
    key: string,
    load: () => unknown,
    ttls: Ttls,
  ): Promise<FlightResult<Entry>> {
    const clock = this.#clock
    const since = flights.purges.end
    const startedAt = clock.now()
    try {
      const value = await this.#within(load)
      const loadedAt = clock.now()
      const loaded = {
        value,
        loadMs: loadedAt - startedAt,
        shortening: this.#settings.jitter * clock.random(),
      }
      const entry = entryOf(loaded, hub.shares ? randomUUID() : '', loadedAt)
      const address = addressOf(key)
      const copy = hub.shares
        ? { address, id: entry.id, keys: [key], age: 0, keepFor: ttls.hard, bytes: encode(loaded) }
        : undefined
      const stored = !purgedSince(since, { address }) && this.#store(key, entry)
      const result: Result = stored ? { kind: 'built', copy } : { kind: 'abandoned' }
      return { kind: 'shared', value: entry, finished: Promise.resolve(result) }
    } catch (thrown) {
      queueMicrotask(() => this.#settings.onError?.(thrown, key))
      const reason = thrown instanceof Error ? thrown.message : inspect(thrown)
      return { kind: 'failed', failure: { status: 500, reason, responded: true }, thrown }
    }
  }

  /** A load that never settles must not hold its key for ever. */
  async #within(load: () => unknown): Promise<unknown> {
    const { timeout } = this.#settings
    let cancel = () => {}
    const expired = new Promise((_, reject) => {
      cancel = this.#clock.after(timeout, () =>
        reject(new LoadError(`the load took longer than ${timeout} ms`)),
      )
    })
    try {
      return await Promise.race([load(), expired])
    } finally {
      cancel()
    }
  }
}

export function createCache(options: CacheOptions = {}): Cache {
  return new Cache(options)
}

import { randomUUID } from 'node:crypto'
import type { Claim, ClaimRequest, Coordinator } from '../herd/coordinator.js'
import { type Purge, type PurgeListener, PurgeListeners } from '../herd/purge.js'
import type { Note } from '../store/note.js'
import { type ClaimHost, type News, RedisClaim } from './redis-claim.js'
import { RECONNECT_MS, RedisLink, type RedisSettings } from './redis-link.js'
import { type PurgeBookmark, RedisPurges } from './redis-purges.js'

export interface RedisOptions extends RedisSettings {
  log?: { info(message: string): void; warn(facts: object, message: string): void }
  note?: Note<PurgeBookmark>
}

const BEAT_MS = 1000
/** While somebody waits for another machine, a frozen Redis must be noticed within this and one timeout. */
const TICK_MS = 100

const ALONE: Claim = { turn: Promise.resolve({ kind: 'build' }), start() {}, end() {} }

/** Coordinates machines through Redis. While Redis is away, every claim is granted and purges are kept for later. */
export class RedisCoordinator implements Coordinator {
  readonly shares = true
  readonly #id = randomUUID()
  readonly #link: RedisLink
  readonly #purges: RedisPurges
  readonly #host: ClaimHost
  readonly #log: RedisOptions['log']
  readonly #listeners = new PurgeListeners()
  /** Those that may have something in Redis. None are added while it is away. */
  readonly #claims = new Set<RedisClaim>()
  #onMachines: (() => void) | undefined
  #timer: NodeJS.Timeout | undefined
  #beating: Promise<void> | undefined
  #beatAt = 0
  #complained = false
  #closed = false
  connected = false
  /** The live machines, and this one's place among them. As last known, while Redis is away. */
  machines = { count: 1, rank: 0 }

  constructor(options: RedisOptions) {
    const lost = (error?: Error) => this.#lost(error)
    this.#log = options.log
    this.#link = new RedisLink(options, lost)
    this.#purges = new RedisPurges(this.#link, (purge) => this.#listeners.tell(purge), options.note)
    this.#host = {
      link: this.#link,
      purges: this.#purges,
      lost,
      closed: (claim) => this.#claims.delete(claim),
    }
    this.#link.on('machines', () => this.#beatSoon())
    this.#link.on('purge', (line) => {
      if (!this.connected || !this.#purges.hear(line)) this.#beatSoon()
    })
    this.#link.on('wake', (message) => {
      const news: News = JSON.parse(message)
      for (const claim of this.#claims) if (claim.request.key === news.key) claim.hear(news)
    })
  }

  /** Resolves after the first try, and keeps trying. */
  async connect(): Promise<void> {
    await this.#link.connect()
    await this.#beat()
    if (!this.#closed) this.#timer = setInterval(() => this.#tick(), TICK_MS)
  }

  onMachines(listener: () => void): void {
    this.#onMachines = listener
  }

  claim(request: ClaimRequest): Claim {
    if (!this.connected) return ALONE
    const claim = new RedisClaim(this.#host, request)
    this.#claims.add(claim)
    return claim
  }

  async purge(purge: Purge): Promise<number> {
    if (!purge.onlyVolatile) return this.#purges.purge(purge, this.connected ? this.#host.lost : undefined)
    // Every form post comes here, and most have nothing to invalidate. Those must not fill the log.
    const [covered, shared] = await Promise.all([this.#listeners.tell(purge), this.#takeVolatileMarks(purge)])
    if (covered > 0 || shared) await this.#purges.purge(purge, this.connected ? this.#host.lost : undefined)
    return covered
  }

  onPurge(listener: PurgeListener): () => void {
    return this.#listeners.add(listener)
  }

  async close(): Promise<void> {
    this.#closed = true
    clearInterval(this.#timer)
    await this.#beating
    const link = this.#link
    if (this.connected) {
      for (const claim of this.#claims) claim.goAlone()
      await Promise.allSettled([
        this.#releaseAll(),
        link.commands.zrem(link.name('machines'), this.#id),
        link.commands.publish(link.name('machines'), ''),
      ])
    }
    this.connected = false
    link.close()
  }

  async #takeVolatileMarks({ addresses = [] }: Purge): Promise<boolean> {
    if (!this.connected) return false
    const link = this.#link
    const taken = Promise.all(
      addresses.map((address) => link.commands.hdel(link.name(`page:${address}`), 'volatile')),
    )
    return (await taken.catch(this.#host.lost))?.includes(1) ?? false
  }

  #lost(error?: Error): void {
    if (this.#closed) return
    if (!this.#complained)
      this.#log?.warn({ cause: error?.message }, 'Redis is away: this machine carries on alone')
    this.#complained = true
    if (!this.connected) return
    this.connected = false
    for (const claim of this.#claims) claim.goAlone()
    this.#link.reconnect()
  }

  #beatSoon(): void {
    this.#beatAt = 0
    if (this.#timer) this.#tick()
  }

  #tick(): void {
    if (this.#closed) return
    if (!this.#beating && performance.now() >= this.#beatAt) this.#beat()
    else if (this.connected && [...this.#claims].some((claim) => claim.waiting))
      this.#link.ping().catch(this.#host.lost)
  }

  #beat(): Promise<void> {
    this.#beatAt = performance.now() + (this.connected ? BEAT_MS : RECONNECT_MS)
    if (!this.#link.isOpen) return Promise.resolve()
    this.#beating = this.#checkIn()
      .catch((error) => {
        this.#lost(error)
        this.#link.reconnect()
      })
      .finally(() => {
        this.#beating = undefined
      })
    return this.#beating
  }

  async #checkIn(): Promise<void> {
    const link = this.#link
    const purges = this.#purges
    const rejoining = !this.connected
    const before = purges.position
    if (rejoining) await link.subscribe()
    const [[epoch, count, machines]] = await Promise.all([
      link.run<[Buffer, number, Buffer[]]>(
        'beat',
        link.name('purges'),
        link.name('machines'),
        this.#id,
        randomUUID(),
        link.name('machines'),
      ),
      link.ping(),
    ])
    if (rejoining || String(epoch) !== before.epoch || count < before.count)
      await purges.resync({ epoch: String(epoch), count })
    else await purges.catchUp(count)
    if (rejoining) await this.#releaseAll()
    if (purges.hasUnsent) await purges.sendUnsent()
    if (rejoining) {
      this.connected = true
      this.#complained = false
      this.#log?.info('Redis is connected')
    }
    const ids = machines.map(String).sort()
    this.machines = { count: ids.length, rank: ids.indexOf(this.#id) }
    this.#onMachines?.()
  }

  /** Locks left from before a break would hold other machines up until they lapsed. */
  async #releaseAll(): Promise<void> {
    await Promise.all([...this.#claims].map((claim) => claim.release({ kind: 'abandoned' })))
  }
}

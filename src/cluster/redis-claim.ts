import { randomUUID } from 'node:crypto'
import {
  type Claim,
  type ClaimRequest,
  type Copy,
  MAX_PARALLEL_BUILDS,
  type Result,
  type Turn,
} from '../herd/coordinator.js'
import { deferred } from '../herd/deferred.js'
import { seal, unseal } from '../store/envelope.js'
import type { RedisLink } from './redis-link.js'
import type { Position, RedisPurges } from './redis-purges.js'

/** What goes with a copy's bytes. `since` is where the purge log stood when its build started. */
type Facts = Omit<Copy, 'bytes' | 'age' | 'keepFor'> & { since: Position }

type ClaimReply = [kind: Buffer, number?: number, age?: number, keepFor?: number, id?: Buffer, data?: Buffer]

type ClaimState = 'asking' | 'waiting' | 'holding' | 'alone' | 'ended'

/** What a holder tells those who wait. It carries no copy: those who want it ask. */
export interface News {
  /** The id of the machine that tells it. */
  from: string
  key: string
  result: Result
}

export interface ClaimHost {
  id: string
  link: RedisLink
  purges: RedisPurges
  /** Reports that Redis has no memory left for a lock. */
  full(): void
  /** The claim needs nothing more from Redis. */
  closed(claim: RedisClaim): void
}

/** A holder shows that it lives this many times in each lockTimeout. */
const RENEWALS = 3
/** Redis is silent for about 3 ms a megabyte while it copies, and must not be taken for dead. */
export const MAX_COPY_BYTES = 20 * 2 ** 20

/** One claim on a lock in Redis. If Redis fails, the claimant builds alone. */
export class RedisClaim implements Claim {
  readonly #turn = deferred<Turn>()
  readonly #id = randomUUID()
  readonly #host: ClaimHost
  readonly request: ClaimRequest
  #state: ClaimState = 'asking'
  /** News that came while a question was under way, and so may be newer than its answer. */
  #earlyNews: Result | undefined
  /** The ids of copies that are of no use. */
  readonly #have: string[]
  #since: Position | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(host: ClaimHost, request: ClaimRequest) {
    this.#host = host
    this.request = request
    this.#have = [...(request.have ?? [])]
    this.#ask()
  }

  get turn(): Promise<Turn> {
    return this.#turn.promise
  }

  get waiting(): boolean {
    return this.#state === 'waiting'
  }

  get #lock(): string {
    return this.#host.link.key(`lock:${this.request.key}`)
  }

  get #page(): string {
    return this.#host.link.key(`page:${this.request.address}`)
  }

  start(): void {
    if (this.#state !== 'holding') return
    this.#since = this.#host.purges.position
    this.#renew(true)
  }

  end(result: Result): void {
    const state = this.#state
    this.#become('ended')
    if (state === 'waiting') this.#host.closed(this)
    else if (state === 'asking' || state === 'holding') this.release(result).catch(this.#host.link.fail)
  }

  hear(result: Result): void {
    if (this.#state === 'asking') this.#earlyNews = result
    if (this.#state !== 'waiting') return
    if (result.kind === 'private' || result.kind === 'failed') this.#conclude(result)
    else this.#ask()
  }

  /** Redis is away. The lock may still be there, for `release` to clear when it is back. */
  goAlone(): void {
    if (this.#state === 'ended') return
    this.#become('alone')
    this.#turn.resolve({ kind: 'build' })
  }

  async release(result: Result): Promise<void> {
    const { link, closed } = this.#host
    const copy = result.kind === 'built' ? result.copy : undefined
    const news = (told: Result) =>
      JSON.stringify({ from: this.#host.id, key: this.request.key, result: told } satisfies News)
    const fits = copy && copy.keepFor >= 1 && copy.bytes.length <= MAX_COPY_BYTES
    const stored = fits && this.#since ? this.#storing(copy, this.#since) : []
    await link.run(
      'release',
      this.#page,
      this.#lock,
      this.#id,
      result.kind,
      link.channel('wake'),
      news(result.kind === 'built' ? { kind: 'built' } : result),
      news({ kind: 'abandoned' }),
      ...stored,
    )
    closed(this)
  }

  #storing({ bytes, age, keepFor, ...labels }: Copy, since: Position) {
    const facts: Facts = { ...labels, since }
    return [
      labels.id,
      Math.max(0, Math.round(age)),
      Math.floor(keepFor),
      labels.volatile ? 1 : 0,
      seal(facts, bytes),
      ...labels.keys,
    ]
  }

  #become(state: ClaimState): void {
    clearTimeout(this.#timer)
    this.#state = state
  }

  #conclude(turn: Turn): void {
    this.#become('ended')
    this.#host.closed(this)
    this.#turn.resolve(turn)
  }

  #ask(): void {
    const { link, full, closed } = this.#host
    const { key, lockTimeout } = this.request
    this.#become('asking')
    this.#earlyNews = undefined
    link
      .run<ClaimReply>(
        'claim',
        this.#page,
        this.#lock,
        link.key('purges'),
        key,
        this.#have.join(' '),
        this.#id,
        Math.ceil(lockTimeout),
        MAX_PARALLEL_BUILDS,
      )
      .then((reply) => this.#answered(reply))
      .catch((error: Error) => {
        if (!/\bOOM\b/.test(error.message)) return link.fail(error)
        // The link stays up, since purges still get through.
        full()
        closed(this)
        this.goAlone()
      })
  }

  async #answered([kind, number = 0, age = 0, keepFor = 0, id, data]: ClaimReply): Promise<void> {
    const { purges } = this.#host
    if (String(kind) === 'copy') await purges.catchUp(number)
    if (this.#state !== 'asking') return
    if (String(kind) === 'build') {
      this.#become('holding')
      this.#timer = setInterval(
        () => this.#renew(this.#since === undefined),
        this.request.lockTimeout / RENEWALS,
      )
      this.#turn.resolve({ kind: 'build' })
    } else if (String(kind) === 'wait') {
      this.#become('waiting')
      // Not a poll: this is when the lock lapses if its holder has died.
      this.#timer = setTimeout(() => this.#ask(), number)
      if (this.#earlyNews) this.hear(this.#earlyNews)
    } else {
      const opened = data && unseal<Facts>(data)
      if (opened && !purges.outdates(opened.facts.since, opened.facts)) {
        const { since: _, ...labels } = opened.facts
        return this.#conclude({ kind: 'copy', copy: { ...labels, age, keepFor, bytes: opened.body } })
      }
      this.#have.push(String(id))
      this.#ask()
    }
  }

  #renew(blocking: boolean): void {
    const { link } = this.#host
    link
      .run('renew', this.#lock, this.#id, Math.ceil(this.request.lockTimeout), blocking ? 1 : 0)
      .catch(link.fail)
  }
}

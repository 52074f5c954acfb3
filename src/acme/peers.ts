import { randomUUID } from 'node:crypto'
import { EventEmitter, on } from 'node:events'
import { z } from 'zod'
import type { RedisSettings } from '../cluster/redis-link.js'
import type { Certificate } from './certificate.js'
import { type Answers, type Challenges, ORDER_DEADLINE_MS } from './challenges.js'
import { PeerLink } from './peer-link.js'
import { type SecretBox, secretBox } from './secret-box.js'
import { decodeCertificate, encodeCertificate } from './stored-certificate.js'

export interface PeerSettings extends RedisSettings {
  secret?: string
}

/** A machine that dies while it orders holds the others up for this long. */
const LEASE_MS = 15_000
/** How long an order waits for a machine that does not confirm its challenges. */
const CONFIRM_MS = 3000

const IF_OURS =
  "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3)) end"

const word = z.string().regex(/^[\w.-]{1,256}$/)
const challengeNews = z.object({
  kind: z.literal('challenges'),
  attempt: word,
  answers: z.record(word, word),
})
const news = z.discriminatedUnion('kind', [
  challengeNews,
  z.object({ kind: z.literal('confirmed'), attempt: word }),
  z.object({ kind: z.literal('changed'), id: word, from: word }),
])
const refusal = z.object({ reason: z.string(), streak: z.number() })

/** An order that the authority refused. Every machine waits out the same pause. */
export type Refusal = z.infer<typeof refusal>

function parsed<T>(schema: z.ZodType<T>, text: string | null): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''))
  } catch {
    return undefined
  }
}

/** What the machines share through Redis, by order id: a lock, the challenges, the certificate or the refusal. */
export class Peers {
  readonly #link: PeerLink
  readonly #prefix: string
  readonly #box: SecretBox
  readonly #challenges: Challenges
  readonly #changed: (id?: string) => void
  readonly #name = randomUUID()
  readonly #confirmations = new EventEmitter()

  /** `changed` gets no id when anything may have. */
  constructor(settings: PeerSettings, challenges: Challenges, changed: (id?: string) => void) {
    this.#prefix = `${settings.prefix}acme:v1:`
    this.#box = secretBox(settings.secret)
    this.#challenges = challenges
    this.#changed = changed
    this.#link = new PeerLink(settings, (message) => this.#hear(message).catch(() => {}), changed)
  }

  /** Also takes up the challenges of an order that began before this machine was listening. */
  async read(id: string): Promise<{ certificate?: Certificate; refusal?: Refusal & { left: number } }> {
    await this.#link.tried
    const { commands } = this.#link
    const [[sealed, refused = null, challenged = null], left] = await Promise.all([
      commands.mget(this.#certificateKey(id), this.#key('refusal', id), this.#key('challenges', id)),
      commands.pttl(this.#key('refusal', id)),
    ])
    const underWay = parsed(challengeNews, challenged)
    if (underWay) await this.#challenges.set(underWay.attempt, underWay.answers)
    const certificate = decodeCertificate((sealed && this.#box.open(sealed)) ?? '')
    const paused = parsed(refusal, refused)
    return {
      certificate: certificate?.id === id ? certificate : undefined,
      refusal: paused && left > 0 ? { ...paused, left } : undefined,
    }
  }

  /** Redis forgets it when it expires. */
  async share(certificate: Certificate, now: number): Promise<void> {
    const { id, notAfter } = certificate
    if (notAfter <= now) return
    const sealed = this.#box.seal(encodeCertificate(certificate))
    await this.#link.commands.set(this.#certificateKey(id), sealed, 'PX', Math.ceil(notAfter - now))
    await this.#link.commands.del(this.#key('refusal', id))
    await this.#link.tell({ kind: 'changed', id, from: this.#name })
  }

  async shareRefusal(id: string, refusal: Refusal, pause: number): Promise<void> {
    await this.#link.commands.set(this.#key('refusal', id), JSON.stringify(refusal), 'PX', Math.ceil(pause))
    await this.#link.tell({ kind: 'changed', id, from: this.#name })
  }

  /** Resolves with the way to unlock, or with nothing if another machine is ordering. */
  async lock(id: string): Promise<(() => Promise<unknown>) | undefined> {
    const { commands } = this.#link
    const key = this.#key('lock', id)
    const holder = randomUUID()
    if (!(await commands.set(key, holder, 'PX', LEASE_MS, 'NX'))) return undefined
    const ifOurs = (...command: (string | number)[]) =>
      commands.eval(IF_OURS, 1, key, holder, ...command).catch(() => {})
    const extending = setInterval(() => ifOurs('PEXPIRE', LEASE_MS), LEASE_MS / 3).unref()
    return () => {
      clearInterval(extending)
      return ifOurs('DEL')
    }
  }

  /** Resolves once every machine gives these answers, since the authority may ask any, and asks only once. */
  async publish(id: string, attempt: string, answers: Answers): Promise<void> {
    const message = { kind: 'challenges', attempt, answers }
    await this.#link.commands.set(
      this.#key('challenges', id),
      JSON.stringify(message),
      'PX',
      ORDER_DEADLINE_MS,
    )
    const confirmations = on(this.#confirmations, attempt, { signal: AbortSignal.timeout(CONFIRM_MS) })
    try {
      for (let left = await this.#link.tell(message); left > 0; left--) await confirmations.next()
    } catch (error) {
      // A silent machine is probably not being sent visitors either.
      if ((error as Error).name !== 'AbortError') throw error
    } finally {
      await confirmations.return?.()
    }
  }

  async withdraw(id: string, attempt: string): Promise<void> {
    await this.#link.commands.del(this.#key('challenges', id))
    await this.#link.tell({ kind: 'challenges', attempt, answers: {} })
  }

  close(): void {
    this.#link.close()
  }

  async #hear(message: string): Promise<void> {
    const heard = parsed(news, message)
    if (heard?.kind === 'confirmed') this.#confirmations.emit(heard.attempt)
    if (heard?.kind === 'changed' && heard.from !== this.#name) this.#changed(heard.id)
    if (heard?.kind !== 'challenges') return
    await this.#challenges.set(heard.attempt, heard.answers)
    await this.#link.tell({ kind: 'confirmed', attempt: heard.attempt })
  }

  #key(kind: string, id: string): string {
    return `${this.#prefix}${kind}:${id}`
  }

  #certificateKey(id: string): string {
    return this.#key(`certificate:${this.#box.label}`, id)
  }
}

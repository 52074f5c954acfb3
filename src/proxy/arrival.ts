import { randomUUID } from 'node:crypto'
import type { Result } from '../herd/coordinator.js'
import { type Labels, type Mark, purgedSince } from '../herd/purge.js'
import { type Body, CUT_SHORT } from '../origin/body.js'
import { decoded } from '../origin/decoding.js'
import type { OriginResponse } from '../origin/exchange.js'
import { type Fields, field, without } from '../policy/fields.js'
import { shareableHeaders, visitorAddress } from '../policy/forwarding.js'
import { isVolatile, type Verdict } from '../policy/lifetime.js'
import { detached } from '../policy/memo.js'
import { type Ask, NOBODY } from '../policy/request.js'
import { mayTransform, recoded, splitWithheld, tagsOf } from '../policy/stored.js'
import { varyNames, varySignature } from '../policy/vary.js'
import { copyOf } from '../store/copies.js'
import { Page, type PageRecord, type Storable, type Terms } from '../store/page.js'
import type { Context } from './context.js'

/** Slow readers of large files must not keep ordinary pages out of the store. */
const ALWAYS_ROOM_BYTES = 2 ** 20

/** A response to a fetch that was made for sharing, from its head until it is stored or turns out not to be. */
export class Arrival {
  readonly labels: Labels & { tags: string[] }
  readonly varyNames: string[]
  readonly varySignature: string
  /** Fields that are only for the visitor who asked. */
  readonly withheld: Fields = []
  readonly #context: Context
  readonly #terms: Terms
  readonly #ask: Ask
  #collected: Promise<readonly Buffer[] | 'too-large' | 'no-room' | 'cut'> | undefined
  headers: Fields
  body: Body
  page: Page | undefined

  constructor(
    context: Context,
    ask: Ask,
    readonly response: OriginResponse,
    readonly verdict: Verdict,
    /** Purges after this mark may be newer than the response. */
    readonly since: Mark,
    /** The status on the wire, which is 304 when a stored copy was confirmed. */
    readonly wireStatus = response.status,
  ) {
    this.#context = context
    const { terms } = context.store
    // If the rules have changed since the request, the store judges the page again before it serves it.
    this.#terms = terms.rules === ask.rules ? terms : { ...terms, rules: ask.rules }
    this.#ask = ask
    this.headers = response.headers
    this.body = response.body
    if (verdict.kind !== 'refuse') {
      const { shared, withheld } = splitWithheld(response.headers, verdict.directives)
      this.headers = shared
      this.withheld = withheld
      this.#decode()
    }
    const volatile = verdict.kind !== 'refuse' && isVolatile(verdict.lifetime.source)
    this.labels = { address: ask.address, tags: tagsOf(response.headers), volatile }
    this.varyNames = varyNames(this.headers)
    this.varySignature = varySignature(ask, this.varyNames)
  }

  get isTooLarge(): boolean {
    return (
      Math.max(this.body.size, Number(field(this.headers, 'content-length') ?? 0)) >
      this.#context.maxBodyBytes
    )
  }

  /** Holds the body in memory until it is whole. The first call must come before its release takes effect. */
  collect() {
    const { store } = this.#context
    this.#collected ??= new Promise((resolve) => {
      let reserved = 0
      this.body.keep({
        admit: (bytes) => {
          if (this.isTooLarge || (this.body.size > ALWAYS_ROOM_BYTES && store.spare < bytes)) return false
          store.reserve(bytes)
          reserved += bytes
          return true
        },
        done: (outcome) =>
          resolve(outcome === 'refused' ? (this.isTooLarge ? 'too-large' : 'no-room') : outcome),
        freed: () => store.reserve(-reserved),
      })
    })
    return this.#collected
  }

  /** Stores the page once it is whole. `confirmed` is the stored copy that a 304 has lent its body. */
  async store(verdict: Storable, confirmed?: Page): Promise<Result> {
    const { store, coordinator, clock } = this.#context
    const chunks = await this.collect()
    if (chunks === 'too-large') return { kind: 'private', reason: chunks }
    if (chunks === 'no-room') return { kind: 'abandoned' }
    if (chunks === 'cut') return { kind: 'failed', failure: CUT_SHORT }
    const page = new Page(
      this.#record(),
      detached(this.#ask.address),
      this.response.receivedAt,
      chunks,
      this.#terms,
      verdict,
    )
    for (const coding of ['br', 'gzip'] as const) {
      const rendition = page.compressible && confirmed?.renditions[coding]
      if (rendition) page.addCoding(coding, rendition.body)
    }
    this.page = page
    if (purgedSince(this.since, this.labels)) return { kind: 'abandoned' }
    const stored = store.put(page)
    return { kind: 'built', copy: stored && coordinator.shares ? copyOf(page, clock.now()) : undefined }
  }

  /** Some origins compress whatever they are asked. A stored page must suit every visitor. */
  #decode(): void {
    const coding = field(this.headers, 'content-encoding')
    if (coding === undefined || this.response.status === 204 || !mayTransform(this.headers)) return
    const plain = decoded(this.body, coding)
    if (!plain) return
    this.body = plain
    this.headers = recoded(this.headers, undefined)
  }

  #record(): PageRecord {
    const { clock, rules } = this.#context
    const ask = this.#ask
    const { status, delay, receivedAt } = this.response
    return {
      id: randomUUID(),
      scheme: ask.scheme,
      host: detached(ask.host),
      target: detached(ask.target),
      variant: detached(ask.variant),
      request: JSON.stringify(without(shareableHeaders(ask), (name) => name === 'authorization')),
      visitor: ask.anonymous ? NOBODY : detached(visitorAddress(rules, ask.head)),
      anonymous: ask.anonymous,
      varySignature: this.varySignature,
      status,
      headers: this.headers,
      tags: this.labels.tags,
      delay,
      buildMs: delay + clock.now() - receivedAt,
      draw: clock.random(),
    }
  }
}

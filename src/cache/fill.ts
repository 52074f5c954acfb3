import { ABANDONED, type Failure, type Result } from '../herd/coordinator.js'
import { type Labels, type Mark, purgedSince } from '../herd/purge.js'
import { type Body, CUT_SHORT, type KeepingEnd } from '../http/body.js'
import { decoded } from '../http/decoding.js'
import { type Fields, field } from '../http/fields.js'
import { detached } from '../memo.js'
import type { Purpose } from '../monitor/purpose.js'
import type { OriginResponse } from '../origin/exchange.js'
import { endsDocument, isIncompleteHtml } from '../policy/document.js'
import { withoutCartToken } from '../policy/empty-cart.js'
import { type CacheKey, detachedKey } from '../policy/key.js'
import { isSupplied, judgeResponse, needsWholeHtml, type Verdict } from '../policy/lifetime.js'
import { pageReportOf } from '../policy/plugin-report.js'
import { mayHavePlugin } from '../policy/plugin-signature.js'
import { pluginTagsOf } from '../policy/plugin-tags.js'
import type { CacheRequest } from '../policy/request.js'
import { isStaticFile, mayTransform, recoded, splitWithheld } from '../policy/stored.js'
import { sharedTags, tagsOf } from '../policy/tags.js'
import { keyOfResponse, varyNames } from '../policy/vary.js'
import { copyOf } from '../store/copies.js'
import { Page, type Storable } from '../store/page.js'
import { newPageId } from '../store/page-id.js'
import type { PageRecord } from '../store/record.js'
import { isFreshAt } from './lookup.js'
import { settledAt, type TimedPurge } from './recent-changes.js'
import { readAheadRoom, type Site } from './site.js'

export const INCOMPLETE_PAGE: Failure = { status: 502, reason: 'incomplete-page', responded: true }

/** A request to the origin whose answer may be stored, and how things stood when it was sent. */
export interface SentFetch {
  request: CacheRequest
  key: CacheKey
  purpose: Purpose
  /** Whether a flight hands its page on to the other members. */
  isHandedOn: boolean
  /** Purges after this mark may be newer than the response. */
  since: Mark
  unsettled: TimedPurge[]
}

/** A response that is meant for the store, from its head until it is stored or turns out not to be. */
export class Fill {
  readonly verdict: Verdict
  /** The key that it answers, which its Vary may have narrowed. */
  readonly key: CacheKey
  readonly varyNames: string[]
  readonly labels: Labels & { tags: string[] }
  /** Fields that are only for the visitor who asked. */
  readonly withheld: Fields = []
  /** Whether it can still prove to be a failure when its last byte has come (rule 5). */
  readonly needsWholeHtml: boolean = false
  readonly #site: Site
  #statedLength = 0
  #isRefused = false
  #isLeftToPrimary = false
  #collected: Promise<readonly Buffer[] | KeepingEnd> | undefined
  headers: Fields
  body: Body
  page: Page | undefined

  constructor(
    site: Site,
    readonly sent: SentFetch,
    readonly response: OriginResponse,
    /** The status on the wire, which is 304 when a stored copy was confirmed. */
    readonly wireStatus = response.status,
  ) {
    const { request } = sent
    const verdict = judgeResponse(request, response)
    this.#site = site
    this.verdict = verdict
    this.headers = response.headers
    this.body = response.body
    if (verdict.kind !== 'refuse') {
      const { shared, withheld } = splitWithheld(response.headers, verdict.directives)
      this.headers = request.isEmptyCart ? withoutCartToken(shared) : shared
      this.withheld = withheld
      this.decode()
      this.needsWholeHtml = needsWholeHtml(response, verdict.lifetime) && !this.isEncoded
    }
    const volatile = verdict.kind !== 'refuse' && !isSupplied(verdict.lifetime.source)
    const pluginTags = mayHavePlugin(request.rules) ? pluginTagsOf(response.status, response.headers) : []
    this.labels = { address: request.address, tags: tagsOf(response.headers).concat(pluginTags), volatile }
    this.#statedLength = Number(field(this.headers, 'content-length') ?? 0)
    this.varyNames = varyNames(request, this.headers)
    this.key = keyOfResponse(request, sent.key, this.varyNames)
  }

  get sentAt(): number {
    return this.response.receivedAt - this.response.delay
  }

  get isStatic(): boolean {
    return isStaticFile(this.response.status, this.headers)
  }

  get suitsBuyers(): boolean {
    return pageReportOf(this.headers)?.suitsBuyers === true
  }

  get isEncoded(): boolean {
    return field(this.headers, 'content-encoding') !== undefined
  }

  get isTooLarge(): boolean {
    return Math.max(this.body.size, this.#statedLength) > this.#site.maxBodyBytes
  }

  /** Some origins compress whatever they are asked. A shared answer must suit every visitor. */
  decode(): void {
    const coding = field(this.headers, 'content-encoding')
    if (coding === undefined || this.response.status === 204 || !mayTransform(this.headers)) return
    const plain = decoded(this.body, coding)
    if (!plain) return
    this.body = plain
    this.headers = recoded(this.headers, undefined)
    this.#statedLength = 0
  }

  /** Holds the body in memory until it is whole. The first call must come before its release takes effect. */
  collect(): Promise<readonly Buffer[] | KeepingEnd> {
    const { store } = this.#site
    this.#collected ??= new Promise((done) => {
      let reserved = 0
      this.body.keep({
        admit: (bytes) => {
          this.#isRefused = this.isTooLarge || !store.hasRoom(this.body.size, bytes)
          if (this.#isRefused) return false
          store.reserve(bytes)
          reserved += bytes
          return true
        },
        approves: (chunks) =>
          !this.needsWholeHtml || endsDocument(chunks.at(-1)) || !isIncompleteHtml(this.body.whole as Buffer),
        done: (outcome) => {
          store.reserve(-reserved)
          done(outcome)
        },
        holder: store,
      })
    })
    return this.#collected
  }

  /** Stores the page once it is whole. `confirmed` is the stored copy that a 304 has lent its body. */
  async store(verdict: Storable, confirmed?: Page): Promise<Result> {
    const { store, coordinator, clock } = this.#site
    const chunks = await this.collect()
    if (chunks === 'refused') {
      if (this.isTooLarge) return { kind: 'private', reason: 'too-large' }
      // Otherwise its fastest reader would wait for the slowest, who would then be broken off.
      this.body.readAhead(readAheadRoom(this.#site))
      return ABANDONED
    }
    if (chunks === 'cut') return { kind: 'failed', failure: CUT_SHORT }
    if (chunks === 'disapproved') return { kind: 'failed', failure: INCOMPLETE_PAGE }
    const { rules, address } = this.sent.request
    const page = new Page(this.#record(), this.response.receivedAt, chunks, {
      // If the rules have changed since the request, the store judges the page again before it serves it.
      policy: store.policy.rules === rules ? store.policy : { ...store.policy, rules },
      address: detached(address),
      verdict,
      varyNames: this.varyNames,
    })
    if (confirmed) page.takeCodings(confirmed)
    this.page = page
    if (purgedSince(this.sent.since, this.labels)) return ABANDONED
    const isHandedOn = this.sent.isHandedOn && coordinator.shares
    this.#isLeftToPrimary = isHandedOn && store.leavesNewPages && !this.#isNeededHere(page)
    const stored = this.#isLeftToPrimary || store.put(page)
    return {
      kind: 'built',
      copy: stored && isHandedOn ? copyOf(page, clock.now(), this.#site.config.name) : undefined,
    }
  }

  /** While its body is arriving, this says whether it will be, as far as can be told. */
  get isStored(): boolean {
    const { state, size } = this.body
    if (state !== 'arriving') return this.#isLeftToPrimary || this.page?.checked !== undefined
    const length = Math.max(size, this.#statedLength)
    return !this.#isRefused && !this.isTooLarge && this.#site.store.hasRoom(length, length - size)
  }

  /** Only the worker that holds a page can rebuild it once more after a purge (rule 18), or replace its old copy. */
  #isNeededHere(page: Page): boolean {
    const { store, clock } = this.#site
    return (
      page.purgeDueAt !== undefined || !isFreshAt(page, clock.now()) || store.peek(page.address).length > 0
    )
  }

  #record(): PageRecord {
    const { clock } = this.#site
    const { status, delay, receivedAt, wallTime } = this.response
    const purgeDueAt = settledAt(this.sent.unsettled, this.labels)
    return {
      id: newPageId(),
      key: detachedKey(this.key),
      basis: this.sent.request.basis,
      status,
      headers: this.headers,
      tags: sharedTags(this.labels.tags),
      wallTime,
      // A whole number needs no object of its own for the collector to visit.
      delay: Math.round(delay),
      buildMs: Math.round(delay + clock.now() - receivedAt),
      draw: clock.random(),
      purgedAfter: purgeDueAt === undefined ? undefined : purgeDueAt - receivedAt,
      contentTag: undefined,
    }
  }
}

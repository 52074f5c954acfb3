import { createHash } from 'node:crypto'
import { type Expiry, expiryFrom, softlyPurged } from '../herd/expiry.js'
import type { Labels, Mark } from '../herd/purge.js'
import type { Listed } from '../herd/roster.js'
import type { Coding } from '../http/conditional.js'
import { hasValidator } from '../http/content.js'
import { isIncompleteHtml } from '../policy/document.js'
import { type CacheKey, encodeKey, valueIn } from '../policy/key.js'
import { isSupplied, judgeResponse, needsWholeHtml, type Verdict } from '../policy/lifetime.js'
import { PLUGIN_PURGE_GRACE_MS } from '../policy/plugin-lifetime.js'
import { type PageReport, pageReportOf } from '../policy/plugin-report.js'
import type { LifetimeSource } from '../policy/reasons.js'
import type { Rules } from '../policy/rules.js'
import { requestForKey } from '../policy/shared-fetch.js'
import { isCompressible, isStaticFile, publicHeaders, recoded } from '../policy/stored.js'
import { varyNames } from '../policy/vary.js'
import type { Demand } from './ranking.js'
import type { PageRecord } from './record.js'
import { Rendition, textBytes } from './rendition.js'

/** The settings that a page's lifetime is worked out from. A reload makes a new object. */
export interface StorePolicy {
  rules: Rules
  jitter: number
  purgeGrace: number
  /** With `cache.directory`, it is equal only for policies that make the same of every page. */
  digest: string
}

export type Storable = Exclude<Verdict, { kind: 'refuse' }>

/** What one policy makes of a record. */
export interface Judgement {
  policy: StorePolicy
  address: string
  verdict: Storable
  /** The request headers that its Vary names. */
  varyNames: readonly string[]
}

/** Smaller bodies fit in one packet either way. */
const MIN_COMPRESSED_BYTES = 256
/** Measured heap for the objects around a page and a rendition, and for each header line's two strings. */
const PAGE_OVERHEAD = 1600
const RENDITION_OVERHEAD = 700
const LINE_OVERHEAD = 80
const TAG_OVERHEAD = 80

const bytesOf = (rendition: Rendition | undefined) => (rendition ? rendition.bytes + RENDITION_OVERHEAD : 0)

const NONE: readonly string[] = []
const orNone = (list: readonly string[]) => (list.length > 0 ? list : NONE)

/** Undefined if `policy` would not have stored the record under its key. */
function judge(policy: StorePolicy, record: PageRecord, body: Buffer): Judgement | undefined {
  const { key, basis, headers } = record
  const request = requestForKey(policy.rules, key)
  if (!request || (basis !== 'key' && basis !== request.basis)) return undefined
  const names = varyNames(request, headers)
  const verdict = judgeResponse(basis === request.basis ? request : { ...request, basis }, record)
  if (verdict.kind === 'refuse' || names.some((name) => valueIn(key, name) === undefined)) return undefined
  if (needsWholeHtml(record, verdict.lifetime) && isIncompleteHtml(body)) return undefined
  return { policy, address: request.address, verdict, varyNames: names }
}

function contentTag(chunks: readonly Uint8Array[]): string {
  const hash = createHash('sha1')
  for (const chunk of chunks) hash.update(chunk)
  return `"${hash.digest('base64url')}"`
}

/** One stored variant of one URL. */
export class Page implements Labels, Listed {
  readonly id: string
  readonly address: string
  readonly tags: readonly string[]
  // What a hit reads is kept here and not behind `record`: each further object is a miss in the processor's cache.
  readonly key: CacheKey
  readonly status: number
  readonly buildMs: number
  readonly isStatic: boolean
  readonly compressible: boolean
  /** What the WordPress plugin said of it. */
  readonly report: PageReport | undefined
  readonly renditions: { identity: Rendition } & Partial<Record<Coding, Rendition>>
  policy!: StorePolicy
  varyNames!: readonly string[]
  /** Replaced, never changed, so that its identity tells whether the lifetime is still the same. */
  expiry!: Expiry
  source!: LifetimeSource
  #ageOnArrival = 0
  isPublic!: boolean
  /** Whether each use must first be confirmed by the origin. */
  mustValidate!: boolean
  purgedAt: number | undefined
  /** Whether it is worth compressing, and nobody has set about that. */
  awaitsCodings: boolean
  /** How far through the store's purges it has been checked. Unset while it is not stored. */
  checked: Mark | undefined
  position = -1
  /** Set at its first hit. */
  demand: Demand | undefined
  /** Whether it is a file from the document root, which this process reads again in place of any refresh. */
  isFileCopy = false

  constructor(
    readonly record: PageRecord,
    /** When its head arrived, by this process's clock. */
    readonly receivedAt: number,
    chunks: readonly Uint8Array[],
    judgement: Judgement,
  ) {
    const { status, headers } = record
    this.id = record.id
    this.address = judgement.address
    this.tags = orNone(record.tags)
    this.key = record.key
    this.status = status
    this.buildMs = record.buildMs
    this.report = pageReportOf(headers)
    this.isStatic = isStaticFile(status, headers)
    const size = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
    this.compressible = size >= MIN_COMPRESSED_BYTES && isCompressible(headers)
    this.awaitsCodings = this.compressible
    const served = publicHeaders(headers, this.compressible)
    if (status === 200 && !hasValidator(headers)) {
      record.contentTag ??= contentTag(chunks)
      served.push('ETag', record.contentTag)
    }
    this.renditions = { identity: new Rendition(served, chunks), br: undefined, gzip: undefined }
    this.#adopt(judgement)
  }

  /** A page from a record that another process, or an earlier one, made. Undefined if `policy` would not store it. */
  static revive(record: PageRecord, body: Buffer, receivedAt: number, policy: StorePolicy): Page | undefined {
    const judgement = judge(policy, record, body)
    return judgement && new Page(record, receivedAt, [body], judgement)
  }

  /** A visitor's write invalidates a lifetime that the origin gave, but not one that was supplied (rule 7). */
  get volatile(): boolean {
    return !isSupplied(this.source)
  }

  get suitsBuyers(): boolean {
    return this.report?.suitsBuyers === true
  }

  /** When the origin made it, which Age counts from. */
  get bornAt(): number {
    return this.receivedAt - this.#ageOnArrival
  }

  get sentAt(): number {
    return this.receivedAt - this.record.delay
  }

  /** When it counts as purged, if it was built before a purge had settled (rule 18). */
  get purgeDueAt(): number | undefined {
    const { purgedAfter } = this.record
    return purgedAfter === undefined ? undefined : this.receivedAt + purgedAfter
  }

  /** All the memory that it holds. */
  get bytes(): number {
    const { record, renditions } = this
    let bytes = PAGE_OVERHEAD + textBytes(record.headers) + (record.headers.length / 2) * LINE_OVERHEAD
    bytes += this.address.length + encodeKey(this.key).length + this.tags.length * TAG_OVERHEAD
    return bytes + bytesOf(renditions.identity) + bytesOf(renditions.br) + bytesOf(renditions.gzip)
  }

  addCoding(coding: Coding, body: Uint8Array): void {
    this.awaitsCodings = false
    this.renditions[coding] = new Rendition(recoded(this.renditions.identity.headers, coding), [body])
  }

  /** From a page with the same body. */
  takeCodings({ renditions }: Page): void {
    for (const coding of this.compressible ? (['br', 'gzip'] as const) : []) {
      const rendition = renditions[coding]
      if (rendition) this.addCoding(coding, rendition.body)
    }
  }

  purgeSoftly(at: number): void {
    this.purgedAt ??= at
    this.#endFreshness(at)
  }

  /** Works out the lifetime again under a new policy. False if that would not have stored the page. */
  rejudge(policy: StorePolicy): boolean {
    const judgement = judge(policy, this.record, this.renditions.identity.body)
    if (judgement) this.#adopt(judgement)
    return judgement !== undefined
  }

  get #purgeGrace(): number {
    return Math.min(this.policy.purgeGrace, this.report ? PLUGIN_PURGE_GRACE_MS : Infinity)
  }

  #adopt({ policy, varyNames: names, verdict: { kind, lifetime, directives } }: Judgement): void {
    this.policy = policy
    this.varyNames = orNone(names)
    this.source = lifetime.source
    this.#ageOnArrival = lifetime.age
    this.isPublic = directives.has('public')
    this.mustValidate = kind === 'validate'
    this.expiry = expiryFrom(this.receivedAt, lifetime, policy.jitter * this.record.draw)
    this.#endFreshness(this.purgeDueAt)
    this.#endFreshness(this.purgedAt)
  }

  #endFreshness(at: number | undefined): void {
    if (at !== undefined) this.expiry = softlyPurged(this.expiry, at, this.#purgeGrace)
  }
}

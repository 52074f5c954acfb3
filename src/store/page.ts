import { createHash } from 'node:crypto'
import { type Expiry, expiryFrom, softlyPurged } from '../herd/expiry.js'
import type { Labels, Mark } from '../herd/purge.js'
import type { Coding } from '../policy/conditional.js'
import type { Fields } from '../policy/fields.js'
import { hasValidator, isVolatile, judgeResponse, type Verdict } from '../policy/lifetime.js'
import { interned } from '../policy/memo.js'
import type { LifetimeSource } from '../policy/reasons.js'
import { type Ask, classify, headWith, keyOf, type PageIdentity } from '../policy/request.js'
import type { Rules } from '../policy/rules.js'
import { isCompressible, isStaticFile, publicHeaders, recoded } from '../policy/stored.js'
import { varyNames } from '../policy/vary.js'
import type { Demand } from './ranking.js'
import { Rendition, textBytes } from './rendition.js'
import type { Wire } from './wire.js'

/** The settings that a page's lifetime is worked out from. A reload makes a new object. */
export interface Terms {
  rules: Rules
  jitter: number
  purgeGrace: number
}

/** What was asked and answered. No lifetime is recorded: whoever reads this judges it by its own rules. */
export interface PageRecord extends PageIdentity {
  id: string
  /** The shareable request headers as JSON, the address that the fetch named, and whether that was nobody. */
  request: string
  visitor: string
  anonymous: boolean
  varySignature: string
  status: number
  headers: Fields
  tags: string[]
  /** Milliseconds from sending the request until the head, and until the whole body. */
  delay: number
  buildMs: number
  /** Jitter's throw of the dice, in [0, 1). */
  draw: number
}

export type Storable = Exclude<Verdict, { kind: 'refuse' }>

/** Smaller bodies fit in one packet either way. */
const MIN_COMPRESSED_BYTES = 256
/** Measured heap for the objects around a page and a rendition, and for each header line's two strings. */
const PAGE_OVERHEAD = 1600
const RENDITION_OVERHEAD = 700
const LINE_OVERHEAD = 80
const TAG_OVERHEAD = 48

const NONE: readonly string[] = []
const orNone = (list: string[]) => (list.length > 0 ? list : NONE)

export const flightKey = (page: PageIdentity, varySignature: string): string =>
  varySignature ? `${keyOf(page)} ${varySignature}` : keyOf(page)

/** The request that a record was fetched for, as `rules` see it. Undefined if they would not share it. */
export function askOf(rules: Rules, record: PageRecord): Ask | undefined {
  const peer = { address: record.visitor, secure: record.scheme === 'https' }
  const ask = classify(rules, headWith('GET', record.target, peer, JSON.parse(record.request)))
  if (ask?.mayUse !== 'any' || ask.head.cookie !== ask.varyingCookies) return undefined
  return keyOf(ask) === keyOf(record) && (record.anonymous || !ask.anonymous) ? ask : undefined
}

function judgeRecord(rules: Rules, record: PageRecord, receivedAt: number) {
  const ask = askOf(rules, record)
  const verdict = ask && judgeResponse(ask, { ...record, receivedAt })
  return ask && verdict && verdict.kind !== 'refuse' ? { ask, verdict } : undefined
}

function contentTag(chunks: readonly Uint8Array[]): string {
  const hash = createHash('sha1')
  for (const chunk of chunks) hash.update(chunk)
  return `"${hash.digest('base64url')}"`
}

/** One stored variant of one URL. */
export class Page implements Labels {
  readonly id: string
  readonly tags: readonly string[]
  readonly varyNames: readonly string[]
  // What a hit reads is kept here and not behind `record`: each further object is a miss in the processor's cache.
  readonly status: number
  readonly buildMs: number
  readonly #scheme: string
  readonly #host: string
  readonly #variant: string
  /** Only a target with escapes shares its address with others. */
  readonly #escaped: boolean
  readonly isStatic: boolean
  readonly compressible: boolean
  readonly renditions: { identity: Rendition } & Partial<Record<Coding, Rendition>>
  terms!: Terms
  expiry!: Expiry
  source!: LifetimeSource
  /** When the origin made it, which Age counts from. */
  bornAt!: number
  isPublic!: boolean
  /** Whether each use must first be confirmed by the origin. */
  mustValidate!: boolean
  purgedAt: number | undefined
  /** How far through the store's purges it has been checked. Unset while it is not stored. */
  checked: Mark | undefined
  demand: Demand | undefined

  constructor(
    readonly record: PageRecord,
    readonly address: string,
    /** When its head arrived, by this machine's clock. */
    readonly receivedAt: number,
    chunks: readonly Uint8Array[],
    terms: Terms,
    verdict: Storable,
  ) {
    const { status, headers } = record
    this.id = record.id
    this.tags = orNone(record.tags)
    this.varyNames = orNone(varyNames(headers))
    this.status = status
    this.buildMs = record.buildMs
    this.#scheme = interned(record.scheme)
    this.#host = interned(record.host)
    this.#variant = interned(record.variant)
    this.#escaped = address.includes('%')
    this.isStatic = isStaticFile(status, headers)
    const size = chunks.reduce((sum, chunk) => sum + chunk.length, 0)
    this.compressible = size >= MIN_COMPRESSED_BYTES && isCompressible(headers)
    const served = publicHeaders(headers, this.compressible)
    if (status === 200 && !hasValidator(headers)) served.push('ETag', contentTag(chunks))
    this.renditions = { identity: new Rendition(served, chunks), br: undefined, gzip: undefined }
    this.#adopt(terms, verdict)
  }

  /** A page from a record that another process, or an earlier one, made. Undefined if `terms` would not store it. */
  static revive(record: PageRecord, body: Uint8Array, receivedAt: number, terms: Terms): Page | undefined {
    const judged = judgeRecord(terms.rules, record, receivedAt)
    return judged && new Page(record, judged.ask.address, receivedAt, [body], terms, judged.verdict)
  }

  get volatile(): boolean {
    return isVolatile(this.source)
  }

  get key(): string {
    return flightKey(this.record, this.record.varySignature)
  }

  get sentAt(): number {
    return this.receivedAt - this.record.delay
  }

  /** All the memory that it holds. */
  get bytes(): number {
    const { record, renditions } = this
    let bytes = PAGE_OVERHEAD + textBytes(record.headers) + (record.headers.length / 2) * LINE_OVERHEAD
    bytes += this.address.length + this.key.length + record.request.length + this.tags.length * TAG_OVERHEAD
    for (const rendition of Object.values(renditions))
      bytes += rendition ? rendition.bytes + RENDITION_OVERHEAD : 0
    return bytes
  }

  /** For a request at this page's address. */
  isFor({ scheme, host, target, variant }: PageIdentity): boolean {
    if (this.#variant !== variant || this.#host !== host || this.#scheme !== scheme) return false
    return !this.#escaped || this.record.target === target
  }

  addCoding(coding: Coding, body: Uint8Array): void {
    this.renditions[coding] = new Rendition(recoded(this.renditions.identity.headers, coding), [body])
  }

  /** Whether it has been sent without the store being asked, since this was last called. */
  takeUse(): boolean {
    const used = this.#wires().filter((wire) => wire.used)
    for (const wire of used) wire.used = false
    return used.length > 0
  }

  #wires(): Wire[] {
    const { identity, br, gzip } = this.renditions
    return [identity.wire, br?.wire, gzip?.wire].filter((wire) => wire !== undefined)
  }

  purgeSoftly(at: number): void {
    this.purgedAt ??= at
    this.#setExpiry(softlyPurged(this.expiry, at, this.terms.purgeGrace))
  }

  /** Works out the lifetime again under new terms. False if they would not have stored the page. */
  rejudge(terms: Terms): boolean {
    const judged = judgeRecord(terms.rules, this.record, this.receivedAt)
    if (judged) this.#adopt(terms, judged.verdict)
    if (this.purgedAt !== undefined) this.purgeSoftly(this.purgedAt)
    return judged !== undefined
  }

  #adopt(terms: Terms, { kind, lifetime, directives }: Storable): void {
    this.terms = terms
    this.source = lifetime.source
    this.bornAt = this.receivedAt - lifetime.age
    this.isPublic = directives.has('public')
    this.mustValidate = kind === 'validate'
    this.#setExpiry(expiryFrom(this.receivedAt, lifetime, terms.jitter * this.record.draw))
  }

  #setExpiry(expiry: Expiry): void {
    this.expiry = expiry
    for (const wire of this.#wires()) wire.until = 0
  }
}

// A page on disk has a plain form and perhaps a gzipped one. Each can be sent as it is read, with no page made of it.
// It is an envelope whose body is the start of an HTTP/1 head, room for the rest of that, and a payload that ends with
// the page's body.
import type { Loan } from '../herd/coordinator.js'
import type { LoanTerm } from '../herd/loan-term.js'
import type { Fields } from '../http/fields.js'
import { fieldsIn } from '../http/head-text.js'
import { bodyStartIn, factsBefore, seal } from './envelope.js'

/** For the lines that are added to a hit's head when it is sent, which take 116 bytes at most. */
const TAIL_ROOM = Buffer.alloc(128)

/** What a policy has made of a page. It holds for whoever has a policy with that digest, and a request with that key. */
export type Terms = [
  digest: string,
  key: string,
  status: number,
  /** Milliseconds: how old it was when it arrived, and how long it was then to stay fresh. */
  age: number,
  fresh: number,
  buildMs: number,
  /** What it would take in memory. */
  bytes: number,
  isStatic: boolean,
  suitsBuyers: boolean,
]

/** All that the forms of a page that may be lent hold beside its bytes. */
export interface Offer {
  terms: Terms
  bodyLength: number
  plainLead: string
  gzipLead: string
}

type Facts = [leadLength: number, bodyLength: number, terms?: Terms]

function formOf(payload: Uint8Array, lead = '', bodyLength = 0, terms?: Terms): Buffer {
  const facts: Facts = [lead.length, bodyLength, terms]
  return seal(facts, [Buffer.from(lead, 'latin1'), TAIL_ROOM, payload])
}

/** The payloads are a copy's `bytes` and its `compressed`. */
export const plainForm = (bytes: Uint8Array, offer: Offer | undefined): Buffer =>
  formOf(bytes, offer?.plainLead, offer?.bodyLength, offer?.terms)

export const gzipForm = (compressed: Uint8Array, offer: Offer | undefined): Buffer =>
  formOf(compressed, offer?.gzipLead, compressed.length, offer?.terms)

/** Undefined if the form is damaged. */
export function payloadOf(form: Buffer): Buffer | undefined {
  const start = bodyStartIn(form)
  return start > 0 ? form.subarray(start + factsBefore<Facts>(form, start)[0] + TAIL_ROOM.length) : undefined
}

/** A page in a buffer that is read into again after `term`. Whoever keeps any of its bytes must copy them. */
export class LentPage {
  readonly status: number
  readonly bornAt: number
  readonly expiry: { freshUntil: number }
  readonly buildMs: number
  readonly storedBytes: number
  readonly isStatic: boolean
  readonly suitsBuyers: boolean
  readonly bodyLength: number
  readonly term: LoanTerm
  readonly #bytes: Buffer
  readonly #leadStart: number
  readonly #leadEnd: number

  private constructor({ bytes, age, term }: Loan, start: number, facts: Facts, terms: Terms, now: number) {
    const [leadLength, bodyLength] = facts
    const [, , status, ageOnArrival, fresh, buildMs, storedBytes, isStatic, suitsBuyers] = terms
    this.status = status
    this.bornAt = now - age - ageOnArrival
    this.expiry = { freshUntil: now - age + fresh }
    this.buildMs = buildMs
    this.storedBytes = storedBytes
    this.isStatic = isStatic
    this.suitsBuyers = suitsBuyers
    this.bodyLength = bodyLength
    this.term = term
    this.#bytes = bytes
    this.#leadStart = start
    this.#leadEnd = start + leadLength
  }

  /** Undefined if the form is damaged, or its terms are not for this digest and key. */
  static in(loan: Loan, digest: string, key: string, now: number): LentPage | undefined {
    const form = loan.bytes
    const start = bodyStartIn(form)
    if (start === 0) return undefined
    const facts = factsBefore<Facts>(form, start)
    const terms = facts[2]
    return terms?.[0] === digest && terms[1] === key
      ? new LentPage(loan, start, facts, terms, now)
      : undefined
  }

  get #form(): Buffer {
    this.term.check()
    return this.#bytes
  }

  get fields(): Fields {
    const lead = this.#form.toString('latin1', this.#leadStart, this.#leadEnd)
    return fieldsIn(lead, lead.indexOf('\n') + 1)
  }

  get body(): Buffer {
    return this.#form.subarray(this.#form.length - this.bodyLength)
  }

  /** The whole response in HTTP/1, whose head ends with `tail`. It overwrites the fields. */
  withTail(tail: string): Buffer {
    const form = this.#form
    const tailStart = form.length - this.bodyLength - tail.length
    const start = tailStart - (this.#leadEnd - this.#leadStart)
    form.copyWithin(start, this.#leadStart, this.#leadEnd)
    form.write(tail, tailStart, 'latin1')
    return form.subarray(start)
  }
}

import { ageOf, hitAnswer, hitFields, renditionFor } from '../cache/page-answer.js'
import type { Fields } from '../http/fields.js'
import { headLead, headTail, serialiseHead } from '../http/head-text.js'
import type { CacheRequest } from '../policy/request.js'
import { returnsParameters } from '../policy/stored.js'
import type { LentPage } from '../store/forms.js'
import type { Page } from '../store/page.js'
import type { Rendition } from '../store/rendition.js'
import { Wire } from './wire.js'

export interface Parts {
  head: Buffer
  body: Buffer
}

/** A response as bytes. */
export interface Prepared extends Parts {
  status: number
}

export function prepare(status: number, headers: Fields, body: Buffer, keepAlive: boolean): Prepared {
  return {
    status,
    head: Buffer.from(serialiseHead(status, headers, keepAlive ? 'keep-alive' : 'close'), 'latin1'),
    body,
  }
}

/** What is left once the first `sent` bytes have gone, if anything. */
export function after({ head, body }: Parts, sent: number): Parts | undefined {
  if (sent === head.length + body.length) return undefined
  return { head: head.subarray(sent), body: body.subarray(Math.max(0, sent - head.length)) }
}

const wires = new WeakMap<Rendition, Wire>()

/** Whether a hit is the whole page with its own fields, as every such visitor gets it. */
export const takesWire = (request: CacheRequest, { status }: Page | LentPage): boolean =>
  request.head.method === 'GET' && !request.conditions && !returnsParameters(request, status)

/** The page as this request is to have it, behind the head for a GET on a kept-alive connection. */
export function readyWire(page: Page, request: CacheRequest, now: number): Wire {
  const rendition = renditionFor(page, request)
  let wire = wires.get(rendition)
  if (!wire) {
    wire = new Wire(rendition.body, rendition.headers, headLead(page.status, rendition.headers))
    wires.set(rendition, wire)
  }
  updateHead(wire, page, now)
  return wire
}

/** The same for a page that is only lent. */
export const lentWire = (page: LentPage, now: number): Buffer =>
  page.withTail(headTail(hitFields(page, page.bodyLength, now), 'keep-alive'))

export function updateHead(wire: Wire, page: Page, now: number): void {
  if (now < wire.until && wire.expiry === page.expiry) return
  wire.setTail(
    headTail(hitFields(page, wire.body.length, now), 'keep-alive'),
    page.expiry,
    trueUntil(page, now),
  )
}

/** A hit's head changes when its Age does, and when the page turns stale. */
function trueUntil({ bornAt, expiry }: Page, now: number): number {
  const birthday = bornAt + (ageOf(bornAt, now) + 1) * 1000
  return now < expiry.freshUntil ? Math.min(birthday, expiry.freshUntil) : birthday
}

interface Remembered extends Prepared {
  form: string
  expiry: Page['expiry']
  until: number
}

const MAX_REMEMBERED = 1024

/** For each rendition, its latest hit of another form: a 304, a HEAD, or the last on its connection. */
export class OtherHits {
  #latest = new WeakMap<Rendition, Remembered>()
  #count = 0

  prepare(page: Page, request: CacheRequest, keepAlive: boolean, now: number): Prepared {
    const rendition = renditionFor(page, request)
    const form = `${request.head.method}${keepAlive ? '+' : '-'}${request.conditions}${returnsParameters(request, page.status) ? request.removedQuery : ''}`
    const latest = this.#latest.get(rendition)
    if (latest?.form === form && latest.expiry === page.expiry && now < latest.until) return latest
    const { status, headers, body } = hitAnswer(page, request, now)
    const prepared = prepare(status, headers, body as Buffer, keepAlive)
    if (++this.#count % MAX_REMEMBERED === 0) this.#latest = new WeakMap()
    this.#latest.set(rendition, {
      ...prepared,
      form,
      expiry: page.expiry,
      until: trueUntil(page, now),
    })
    return prepared
  }
}

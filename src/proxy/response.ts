import { STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import type { Failure } from '../herd/coordinator.js'
import { type Body, CUT_SHORT, type Reader } from '../origin/body.js'
import { acceptedCodings, isNotModified, notModifiedHeaders, wantedRange } from '../policy/conditional.js'
import { type Fields, field, without } from '../policy/fields.js'
import { isFailure } from '../policy/lifetime.js'
import type { Ask } from '../policy/request.js'
import { withOwnParameters } from '../policy/stored.js'
import type { Page } from '../store/page.js'
import type { Rendition } from '../store/rendition.js'
import type { Outcome } from './stats.js'

/** How a request was dealt with. */
export interface Note {
  outcome: Outcome
  /** Cache-Status parameters other than the detail (RFC 9211). */
  parameters: string
  /** The named reason. */
  detail?: string
}

/** An answer, complete but for Connection, whichever way it leaves. */
export interface Response {
  status: number
  headers: Fields
  /** A Reader must be piped or closed. */
  body: Buffer | Reader
  note: Note
  /** The page whose memory the body is. */
  page?: Page
  /** The origin's end of a connection that has switched protocols. */
  tunnel?: Duplex
}

export const EMPTY = Buffer.alloc(0)

function fieldLines(fields: Fields): string {
  let lines = ''
  for (let at = 0; at < fields.length; at += 2) lines += `${fields[at]}: ${fields[at + 1]}\r\n`
  return lines
}

export const headLead = (status: number, fields: Fields): string =>
  `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'unknown'}\r\n${fieldLines(fields)}`

export const headTail = (fields: Fields, connection?: string): string =>
  `${fieldLines(fields)}${connection ? `Connection: ${connection}\r\n` : ''}\r\n`

export const serialiseHead = (status: number, fields: Fields, connection?: string): string =>
  headLead(status, fields) + headTail([], connection)

/** Content-Length comes last: Node garbles a non-ASCII Content-Disposition that follows it. */
export function finish(
  status: number,
  headers: Fields,
  length: number | string | undefined,
  body: Response['body'],
  note: Note,
): Response {
  const { parameters, detail } = note
  const cacheStatus = `Herdgate${parameters && `; ${parameters}`}${detail ? `; detail=${detail}` : ''}`
  const all = [...headers, 'Cache-Status', cacheStatus]
  if (length !== undefined && status !== 204 && status !== 304) all.push('Content-Length', String(length))
  return { status, headers: all, body, note }
}

/** Answers conditionals, ranges and HEAD from a body that is all at hand. */
export function wholeResponse(
  ask: Ask,
  status: number,
  headers: Fields,
  body: Buffer,
  note: Note,
  now: number,
): Response {
  const { method, notable } = ask.head
  if (ask.conditions) {
    if (isNotModified(notable, status, headers, now))
      return finish(304, notModifiedHeaders(headers), undefined, EMPTY, note)
    const range = method === 'GET' ? wantedRange(notable, status, headers, body.length) : undefined
    if (range === 'unsatisfiable') {
      return finish(
        416,
        ['Date', new Date(now).toUTCString(), 'Content-Range', `bytes */${body.length}`],
        0,
        EMPTY,
        note,
      )
    }
    if (range) {
      const part = body.subarray(range.start, range.end + 1)
      const others = without(headers, (name) => name === 'content-range')
      return finish(
        206,
        [...others, 'Content-Range', `bytes ${range.start}-${range.end}/${body.length}`],
        part.length,
        part,
        note,
      )
    }
  }
  return finish(status, headers, body.length, method === 'HEAD' || status === 204 ? EMPTY : body, note)
}

/** Relays a body as it arrives. Undefined if its start is gone. */
export function relayedResponse(
  ask: Ask,
  status: number,
  headers: Fields,
  body: Body,
  note: Note,
  now: number,
): Response | undefined {
  const length = field(headers, 'content-length')
  const others = length === undefined ? headers : without(headers, (name) => name === 'content-length')
  if (ask.head.method === 'HEAD' || status === 204 || status === 304)
    return finish(status, others, length, EMPTY, note)
  if (body.state === 'cut') return errorResponse(ask.head.method, CUT_SHORT, note.parameters, now)
  const { whole } = body
  if (whole) return finish(status, others, whole.length, whole, note)
  const reader = body.reader()
  return reader && finish(status, others, length, reader, note)
}

export function renditionFor(page: Page, ask: Ask): Rendition {
  const { renditions } = page
  if (!page.compressible || (ask.conditions && field(ask.head.notable, 'range') !== undefined))
    return renditions.identity
  for (const coding of acceptedCodings(ask.acceptEncoding)) {
    const rendition = renditions[coding]
    if (rendition) return rendition
  }
  return renditions.identity
}

export const ageOf = (bornAt: number, now: number): number => Math.max(0, Math.floor((now - bornAt) / 1000))

/** Whole seconds of freshness left, ticking with Age. Negative once stale. */
function ttlOf({ bornAt, expiry }: Page, now: number): number {
  const left = Math.floor((expiry.freshUntil - bornAt) / 1000) - ageOf(bornAt, now)
  return now < expiry.freshUntil ? Math.max(0, left) : Math.min(-1, left)
}

const ageField = (page: Page, now: number) => ['Age', String(ageOf(page.bornAt, now))]
const timed = (note: Note, page: Page, now: number): Note => ({
  ...note,
  parameters: `${note.parameters}; ttl=${ttlOf(page, now)}`,
})

export function pageResponse(page: Page, ask: Ask, note: Note, now: number, withheld: Fields = []): Response {
  const { status } = page
  const { headers, body } = renditionFor(page, ask)
  const all = [...withOwnParameters(ask, status, headers), ...withheld, ...ageField(page, now)]
  const response = wholeResponse(ask, status, all, body, timed(note, page, now), now)
  response.page = page
  return response
}

/** What `pageResponse` adds to a rendition's own fields for a hit on the whole of it. */
export function hitFields(page: Page, body: Buffer, now: number): Fields {
  return finish(page.status, ageField(page, now), body.length, body, timed(hitNote(page, now), page, now))
    .headers
}

/** For a response that will not be sent. */
export function discard({ body, tunnel }: Response): void {
  tunnel?.destroy()
  if (!Buffer.isBuffer(body)) body.close()
}

const HIT: Note = { outcome: 'hit', parameters: 'hit' }
const STALE: Note = { outcome: 'stale', parameters: 'hit', detail: 'stale-while-revalidate' }
const PURGED: Note = { outcome: 'stale', parameters: 'hit', detail: 'purge-grace' }

export function hitNote(page: Page, now: number): Note {
  if (now < page.expiry.freshUntil) return HIT
  return page.purgedAt === undefined ? STALE : PURGED
}

/** An answer of Herdgate's own, which no cache may keep. */
export function ownResponse(
  method: string,
  status: number,
  text: string,
  note: Note,
  now: number,
  extra: Fields = [],
): Response {
  const body = Buffer.from(`${text}\n`)
  const headers = [
    'Date',
    new Date(now).toUTCString(),
    'Content-Type',
    'text/plain; charset=utf-8',
    'Cache-Control',
    'no-store',
    ...extra,
  ]
  return finish(status, headers, body.length, method === 'HEAD' ? EMPTY : body, note)
}

export function errorResponse(
  method: string,
  failure: Pick<Failure, 'status' | 'reason' | 'retryIn'>,
  parameters: string,
  now: number,
): Response {
  const { status, reason, retryIn = 1000 } = failure
  const retry = status === 503 || status === 429 ? ['Retry-After', String(Math.ceil(retryIn / 1000))] : []
  const text = `${status} ${STATUS_CODES[status] ?? 'Error'} (${reason})`
  const outcome = isFailure(status) ? 'error' : 'refused'
  return ownResponse(method, status, text, { outcome, parameters, detail: reason }, now, retry)
}

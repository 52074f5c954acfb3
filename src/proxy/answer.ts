import { STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import type { Failure } from '../herd/coordinator.js'
import { type Body, CUT_SHORT, type Reader } from '../origin/body.js'
import { isNotModified, notModifiedHeaders, wantedRange } from '../policy/conditional.js'
import { type Fields, field, without } from '../policy/fields.js'
import { isFailure } from '../policy/lifetime.js'
import type { Ask } from '../policy/request.js'
import type { Page } from '../store/page.js'
import type { Outcome } from './stats.js'

/** How a request was dealt with. */
export interface Note {
  outcome: Outcome
  /** Cache-Status parameters other than the detail (RFC 9211). */
  parameters: string
  /** The named reason. */
  detail?: string
  /** Whether it came from the store with no wait for the origin. */
  atOnce?: true
}

/** An answer, complete but for Connection, whichever way it leaves. */
export interface Answer {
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

/** Content-Length comes last: Node garbles a non-ASCII Content-Disposition that follows it. */
export function finish(
  status: number,
  headers: Fields,
  length: number | string | undefined,
  body: Answer['body'],
  note: Note,
): Answer {
  const { parameters, detail } = note
  const cacheStatus = `Herdgate${parameters && `; ${parameters}`}${detail ? `; detail=${detail}` : ''}`
  const all = [...headers, 'Cache-Status', cacheStatus]
  if (length !== undefined && status !== 204 && status !== 304) all.push('Content-Length', String(length))
  return { status, headers: all, body, note }
}

/** Undefined unless the visitor has this response already. */
export function notModifiedAnswer(
  ask: Ask,
  status: number,
  headers: Fields,
  note: Note,
  now: number,
): Answer | undefined {
  if (!ask.conditions || !isNotModified(ask.head.notable, status, headers, now)) return undefined
  return finish(304, notModifiedHeaders(headers), undefined, EMPTY, note)
}

/** Answers conditionals, ranges and HEAD from a body that is all at hand. */
export function wholeAnswer(
  ask: Ask,
  status: number,
  headers: Fields,
  body: Buffer,
  note: Note,
  now: number,
): Answer {
  const { method, notable } = ask.head
  if (ask.conditions) {
    const notModified = notModifiedAnswer(ask, status, headers, note, now)
    if (notModified) return notModified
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
export function relayedAnswer(
  ask: Ask,
  status: number,
  headers: Fields,
  body: Body,
  note: Note,
  now: number,
): Answer | undefined {
  const length = field(headers, 'content-length')
  const others = length === undefined ? headers : without(headers, (name) => name === 'content-length')
  if (ask.head.method === 'HEAD' || status === 204 || status === 304)
    return finish(status, others, length, EMPTY, note)
  if (body.state === 'cut') return errorAnswer(ask.head.method, CUT_SHORT, note.parameters, now)
  const { whole } = body
  if (whole) return finish(status, others, whole.length, whole, note)
  const reader = body.reader()
  return reader && finish(status, others, length, reader, note)
}

/** For an answer that will not be sent. */
export function discard({ body, tunnel }: Answer): void {
  tunnel?.destroy()
  if (!Buffer.isBuffer(body)) body.close()
}

/** An answer of Herdgate's own, which no cache may keep. */
export function ownAnswer(
  method: string,
  status: number,
  text: string,
  note: Note,
  now: number,
  extra: Fields = [],
): Answer {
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

export function errorAnswer(
  method: string,
  failure: Pick<Failure, 'status' | 'reason' | 'retryIn'>,
  parameters: string,
  now: number,
): Answer {
  const { status, reason, retryIn = 1000 } = failure
  const retry = status === 503 || status === 429 ? ['Retry-After', String(Math.ceil(retryIn / 1000))] : []
  const text = `${status} ${STATUS_CODES[status] ?? 'Error'} (${reason})`
  const outcome = isFailure(status) ? 'error' : 'refused'
  return ownAnswer(method, status, text, { outcome, parameters, detail: reason }, now, retry)
}

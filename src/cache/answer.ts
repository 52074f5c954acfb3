import { STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import type { WallClock } from '../herd/clock.js'
import { type Failure, UNWANTED } from '../herd/coordinator.js'
import { type Body, CUT_SHORT, type Reader } from '../http/body.js'
import { isNotModified, notModifiedHeaders, wantedRange } from '../http/conditional.js'
import { type Fields, field, without, withoutLength } from '../http/fields.js'
import { isFailure } from '../http/status.js'
import { withoutPluginHeaders } from '../policy/plugin-signature.js'
import type { CacheRequest } from '../policy/request.js'
import type { Held } from '../store/store.js'
import { type CacheStatus, cacheStatusText } from './cache-status.js'

/** An answer, complete but for Connection, whichever way it leaves. */
export interface Answer {
  status: number
  headers: Fields
  /** A Reader must be piped or closed. */
  body: Buffer | Reader
  cacheStatus: CacheStatus
  /** What the body keeps in memory until it has been sent. */
  page?: Held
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
  cacheStatus: CacheStatus,
): Answer {
  const text = cacheStatusText(cacheStatus)
  const hasLength = length !== undefined && status !== 204 && status !== 304
  const added = hasLength ? ['Cache-Status', text, 'Content-Length', String(length)] : ['Cache-Status', text]
  return { status, headers: withoutPluginHeaders(headers).concat(added), body, cacheStatus, page: undefined }
}

/** For an answer whose body is some or all of `bytes`, which belong to no page. */
export function keeping(bytes: Buffer, answer: Answer): Answer {
  answer.page = { bytes: bytes.length }
  return answer
}

/** Undefined unless the visitor has this response already. */
export function notModifiedAnswer(
  request: CacheRequest,
  status: number,
  headers: Fields,
  cacheStatus: CacheStatus,
): Answer | undefined {
  if (!request.conditions || !isNotModified(request.head.notable, status, headers)) return undefined
  return finish(304, notModifiedHeaders(headers), undefined, EMPTY, cacheStatus)
}

/** Answers conditionals, ranges and HEAD from a body that is all at hand. */
export function wholeAnswer(
  request: CacheRequest,
  status: number,
  headers: Fields,
  body: Buffer,
  cacheStatus: CacheStatus,
): Answer {
  const { method, notable } = request.head
  if (request.conditions) {
    const notModified = notModifiedAnswer(request, status, headers, cacheStatus)
    if (notModified) return notModified
    const range = method === 'GET' ? wantedRange(notable, status, headers, body.length) : undefined
    if (range === 'unsatisfiable') {
      return finish(
        416,
        [...without(headers, (name) => name !== 'date'), 'Content-Range', `bytes */${body.length}`],
        0,
        EMPTY,
        cacheStatus,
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
        cacheStatus,
      )
    }
  }
  return finish(status, headers, body.length, method === 'HEAD' || status === 204 ? EMPTY : body, cacheStatus)
}

/** Relays a body as it arrives. Undefined if its start is gone. */
export function relayedAnswer(
  request: CacheRequest,
  status: number,
  headers: Fields,
  body: Body,
  cacheStatus: CacheStatus,
  clock: WallClock,
): Answer | undefined {
  const length = field(headers, 'content-length')
  const others = length === undefined ? headers : withoutLength(headers)
  if (request.head.method === 'HEAD' || status === 204 || status === 304)
    return finish(status, others, length, EMPTY, cacheStatus)
  if (body.state === 'cut') return errorAnswer(request.head.method, CUT_SHORT, cacheStatus.parameters, clock)
  const { whole } = body
  if (whole) return keeping(whole, finish(status, others, whole.length, whole, cacheStatus))
  const reader = body.reader()
  return reader && finish(status, others, length, reader, cacheStatus)
}

/** For an answer that will not be sent. */
export function discard({ body, tunnel }: Answer): void {
  tunnel?.destroy()
  if (!Buffer.isBuffer(body)) body.close()
}

/** An answer that does not come from the store or straight from the origin, and which no cache may keep. */
export function unkeptAnswer(
  method: string,
  status: number,
  headers: Fields,
  body: Buffer,
  cacheStatus: CacheStatus,
  clock: WallClock,
): Answer {
  const all = ['Date', new Date(clock.wall()).toUTCString(), 'Cache-Control', 'no-store', ...headers]
  return finish(status, all, body.length, method === 'HEAD' ? EMPTY : body, cacheStatus)
}

const PLAIN_TEXT = ['Content-Type', 'text/plain; charset=utf-8']

export function ownAnswer(
  method: string,
  status: number,
  text: string,
  cacheStatus: CacheStatus,
  clock: WallClock,
): Answer {
  return unkeptAnswer(method, status, PLAIN_TEXT, Buffer.from(`${text}\n`), cacheStatus, clock)
}

export type Refusal = Pick<Failure, 'status' | 'reason' | 'retryIn' | 'notice'> & { explanation?: string }

export function errorAnswer(method: string, refusal: Refusal, parameters: string, clock: WallClock): Answer {
  const { status, reason, retryIn = 1000, notice, explanation } = refusal
  const text = `${status} ${STATUS_CODES[status] ?? 'Error'} (${reason})${explanation ? `: ${explanation}` : ''}\n`
  const headers = [...(notice?.headers ?? PLAIN_TEXT)]
  if ((status === 503 || status === 429) && field(headers, 'retry-after') === undefined)
    headers.push('Retry-After', String(Math.ceil(retryIn / 1000)))
  const body = notice ? Buffer.from(notice.body, 'latin1') : Buffer.from(text)
  const outcome = refusal === UNWANTED ? 'left' : isFailure(status) ? 'error' : 'refused'
  return unkeptAnswer(method, status, headers, body, { outcome, parameters, detail: reason }, clock)
}

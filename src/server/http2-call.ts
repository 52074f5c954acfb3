import { type Answer, EMPTY } from '../cache/answer.js'
import { LeaveSignal } from '../cache/client.js'
import { endToEnd, type Fields, without, withoutLength } from '../http/fields.js'
import { encodeHead } from '../http2/hpack-encoder.js'
import { Code } from '../http2/protocol.js'
import type { Request } from '../http2/request.js'
import { Sink } from '../http2/sink.js'
import type { Stream } from '../http2/stream.js'
import { headWith, type RequestHead } from '../policy/request.js'
import type { Peer } from '../policy/traits.js'
import type { Call, LookedUp } from './call.js'

/** The fields as HTTP/1 has them, but for Cookie. A Host that is not the authority stays, and is refused as a repeat. */
export function fieldsOf({ authority, fields }: Request): Fields {
  if (authority === undefined) return fields
  const repeatsAuthority = (name: string, value: string) =>
    name === 'host' && value.toLowerCase() === authority.toLowerCase()
  return ['host', authority, ...without(fields, repeatsAuthority)]
}

export function headOf(stream: Stream, request: Request, peer: Peer): RequestHead {
  const { method, path, cookie, length } = request
  const headers = endToEnd(fieldsOf(request))
  if (cookie !== undefined) headers.push('cookie', cookie)
  return headWith(method, path, peer, headers, stream.inbox?.isEmpty === false && length !== 0)
}

/** RFC 9110 §15.3.6: a 205 has no content, whatever its origin has sent. */
export const hasContent = (status: number): boolean => status !== 205

export const blockOf = (status: number, fields: Fields): Buffer =>
  encodeHead(status > 599 ? 502 : status, hasContent(status) ? fields : withoutLength(fields))

export class Http2Call implements Call {
  readonly isHttp10 = false
  readonly sink: Sink
  readonly #leaving = new LeaveSignal()

  constructor(
    private readonly stream: Stream,
    readonly head: RequestHead,
    readonly lookedUp?: LookedUp,
  ) {
    this.sink = new Sink(stream).on('close', () => this.#leaving.leave())
  }

  /** Only for a head that says `hasBody`. */
  get body(): AsyncIterable<Buffer> {
    return this.stream.inbox as AsyncIterable<Buffer>
  }

  readonly onLeave = (listener: () => void): void => {
    // The sink tells of its closing a tick later.
    if (this.isGone()) listener()
    else this.#leaving.onLeave(listener)
  }

  isGone(): boolean {
    return this.stream.isClosed
  }

  writeInterim(status: number, headers: Fields): void {
    this.stream.inform(blockOf(status, headers))
  }

  write({ status, headers, body }: Answer): void {
    const { stream } = this
    const block = blockOf(status, headers)
    this.#leaving.clear()
    if (!hasContent(status)) {
      stream.respond(block, EMPTY)
      if (!Buffer.isBuffer(body)) body.close()
    } else if (Buffer.isBuffer(body)) stream.respond(block, body)
    else {
      stream.respond(block)
      body.pipe(this.sink, () => stream.reset(Code.internal))
    }
  }
}

import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { type Answer, EMPTY } from '../cache/answer.js'
import { endToEnd, type Fields, field } from '../http/fields.js'
import { serialiseHead } from '../http/head-text.js'
import { requestClassUpgradingIf } from '../node-internals.js'
import { headWith, type RequestHead } from '../policy/request.js'
import { Bridge } from './bridge.js'
import { type Call, onClose, type Prefetched } from './call.js'
import { SocketPeer } from './peer.js'

const hasBody = ({ headers }: IncomingMessage) =>
  headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0

/**
 * Requests that offer cleartext HTTP/2, as curl's and Java's do, or that have a body, are better served as they
 * are (RFC 9110 §7.8 lets a server ignore the offer).
 */
export const Http1Request = requestClassUpgradingIf(
  (request) =>
    request.method === 'CONNECT' || !(hasBody(request) || /h2c/i.test(request.headers.upgrade ?? '')),
)

export class Http1Call implements Call {
  readonly head: RequestHead
  readonly isHttp10: boolean
  readonly tunnel: Duplex
  readonly prefetched: Prefetched | undefined
  readonly onLeave: Call['onLeave']

  constructor(
    readonly body: IncomingMessage,
    target: string,
    readonly sink: ServerResponse,
    upgrade?: string,
  ) {
    const { socket, method, rawHeaders, httpVersion } = body
    const bridge = socket instanceof Bridge ? socket : undefined
    const peer = (bridge?.peer ?? new SocketPeer(socket)).remember()
    this.head = headWith(method as string, target, peer, endToEnd(rawHeaders), hasBody(body), upgrade)
    this.isHttp10 = httpVersion === '1.0'
    this.tunnel = socket
    this.prefetched = bridge?.takePrefetched()
    this.onLeave = bridge?.leaving.onLeave ?? ((listener) => onClose(this, listener))
  }

  isGone(): boolean {
    return !this.sink.socket?.writable
  }

  writeInterim(status: number, headers: Fields): void {
    if (this.body.httpVersion === '1.1' && !this.sink.headersSent && !this.isGone())
      this.sink.socket?.write(serialiseHead(status, headers), 'latin1')
  }

  write({ status, headers, body }: Answer, mayKeepAlive: boolean): void {
    const { sink, body: request, head } = this
    const { socket } = sink
    const endsByClosing =
      !Buffer.isBuffer(body) &&
      request.httpVersion !== '1.1' &&
      field(headers, 'content-length') === undefined
    // The rest of an unread body would be taken for the next request.
    const readAll = !head.hasBody || (request.complete && request.readableLength === 0)
    const keepAlive = mayKeepAlive && sink.shouldKeepAlive && readAll && !head.upgrade && !endsByClosing
    sink.writeHead(status, [...headers, 'Connection', keepAlive ? 'keep-alive' : 'close'])
    if (Buffer.isBuffer(body)) {
      sink.end(body)
      return
    }
    // Sends the head now. flushHeaders() would encode its non-ASCII bytes a second time.
    sink.write(EMPTY)
    body.pipe(sink, () => {
      if (endsByClosing && socket instanceof Bridge) socket.reset()
      // What has arrived is sent first; the missing end of the framing tells the client the rest.
      else socket?.end()
    })
  }
}

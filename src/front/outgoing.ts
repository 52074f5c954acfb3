import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { constants, Http2ServerResponse } from 'node:http2'
import { Bridge } from '../lane/bridge.js'
import { TIMEOUTS } from '../lane/connections.js'
import { eachField, type Fields, field } from '../policy/fields.js'
import { isEventStream } from '../policy/lifetime.js'
import { discard, EMPTY, type Response, serialiseHead } from '../proxy/response.js'

export type Outgoing = ServerResponse | Http2ServerResponse

export function isGone(outgoing: Outgoing): boolean {
  return outgoing instanceof Http2ServerResponse
    ? outgoing.stream.destroyed || outgoing.stream.closed
    : !outgoing.socket?.writable
}

/** Node's HTTP/2 throws on a repeat of many fields, so all but Set-Cookie are joined. */
function http2Headers(fields: Fields): OutgoingHttpHeaders {
  const headers: Record<string, string | string[]> = Object.create(null)
  eachField(fields, (name, value) => {
    const before = headers[name]
    if (name === 'set-cookie') headers[name] = [...(before ?? []), value]
    else headers[name] = before === undefined || name === 'content-type' ? value : `${before}, ${value}`
  })
  return headers
}

export function writeInterim(outgoing: Outgoing, status: number, headers: Fields): void {
  if (outgoing.headersSent || isGone(outgoing)) return
  if (outgoing instanceof Http2ServerResponse)
    outgoing.stream.additionalHeaders({ ...http2Headers(headers), ':status': status })
  else if (outgoing.req.httpVersion === '1.1')
    outgoing.socket?.write(serialiseHead(status, headers), 'latin1')
}

function writeHttp2(outgoing: Http2ServerResponse, { status, headers, body }: Response): void {
  const { stream } = outgoing
  const cut = () => stream.destroy(new Error('incomplete'))
  // One stalled stream must not hold its page, or those who share its body, for as long as its session lives.
  if (!isEventStream(headers))
    stream.setTimeout(TIMEOUTS.stalled * 1000, () => stream.close(constants.NGHTTP2_CANCEL))
  outgoing.writeHead(status > 599 ? 502 : status, http2Headers(headers))
  if (Buffer.isBuffer(body)) outgoing.end(body)
  else body.pipe(outgoing, cut)
}

function writeHttp1(
  outgoing: ServerResponse,
  { status, headers, body }: Response,
  mayKeepAlive: boolean,
): void {
  const { req: request, socket } = outgoing
  const endsByClosing =
    !Buffer.isBuffer(body) && request.httpVersion !== '1.1' && field(headers, 'content-length') === undefined
  const keepAlive = mayKeepAlive && outgoing.shouldKeepAlive && !endsByClosing
  outgoing.writeHead(status, [...headers, 'Connection', keepAlive ? 'keep-alive' : 'close'])
  if (Buffer.isBuffer(body)) {
    outgoing.end(body)
    return
  }
  // Sends the head now. flushHeaders() would encode its non-ASCII bytes a second time.
  outgoing.write(EMPTY)
  body.pipe(outgoing, () => {
    if (endsByClosing && socket instanceof Bridge) socket.reset()
    // What has arrived is sent first; the missing end of the framing tells the client the rest.
    else socket?.end()
  })
}

export function writeResponse(outgoing: Outgoing, response: Response, mayKeepAlive: boolean): void {
  if (isGone(outgoing)) discard(response)
  else if (outgoing instanceof Http2ServerResponse) writeHttp2(outgoing, response)
  else writeHttp1(outgoing, response, mayKeepAlive)
}

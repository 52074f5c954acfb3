import { IncomingMessage, validateHeaderName, validateHeaderValue } from 'node:http'
import { Http2ServerRequest } from 'node:http2'
import { Bridge } from '../lane/bridge.js'
import { SocketPeer } from '../lane/peer.js'
import { cookieOf } from '../policy/cookies.js'
import { eachField, endToEnd, field, without } from '../policy/fields.js'
import type { RequestHead } from '../policy/request.js'

export type Incoming = IncomingMessage | Http2ServerRequest

const hasBody = ({ headers }: IncomingMessage) =>
  headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0

/**
 * Node takes every request that mentions Upgrade out of HTTP. Those that offer cleartext HTTP/2, as curl's and
 * Java's do, or that have a body, are better served as they are (RFC 9110 §7.8 lets a server ignore the offer).
 */
export class Http1Request extends IncomingMessage {
  declare offersUpgrade: boolean

  get upgrade(): boolean {
    if (!this.offersUpgrade) return false
    return this.method === 'CONNECT' || !(hasBody(this) || /h2c/i.test(this.headers.upgrade ?? ''))
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered
  }
}

/** HTTP/2 names the host in a pseudo-header, and may split Cookie into crumbs (RFC 9113 §8.2.3, §8.3.1). */
function http2Fields({ rawHeaders, headers }: Http2ServerRequest): string[] {
  const authority = headers[':authority']
  const fields = without(
    rawHeaders,
    (name, value) => name[0] === ':' || name === 'cookie' || (name === 'host' && value === authority),
  )
  if (authority !== undefined) fields.unshift('host', authority)
  if (headers.cookie !== undefined) fields.push('cookie', headers.cookie)
  return fields
}

/** Older llhttp lets a space into a name, and nghttp2 control characters into a value. No origin should see them. */
export function isWellFormed({ target, headers }: RequestHead): boolean {
  try {
    eachField(headers, (name, value) => {
      validateHeaderName(name)
      validateHeaderValue(name, value)
    })
    return /^[!-\xff]+$/.test(target)
  } catch {
    return false
  }
}

export function headOf(request: Incoming, target: string): RequestHead {
  const method = request.method as string
  const { socket } = request
  const peer = socket instanceof Bridge ? socket.peer : new SocketPeer(socket)
  // Once the socket has closed, its address can no longer be had.
  void peer.address
  if (request instanceof Http2ServerRequest) {
    const headers = endToEnd(http2Fields(request))
    const bodiless = request.stream.endAfterHeaders || field(headers, 'content-length') === '0'
    return { method, target, peer, headers, notable: headers, cookie: cookieOf(headers), hasBody: !bodiless }
  }
  const headers = endToEnd(request.rawHeaders)
  const upgrade = (request as Http1Request).upgrade ? request.headers.upgrade : undefined
  return {
    method,
    target,
    peer,
    headers,
    notable: headers,
    cookie: cookieOf(headers),
    hasBody: hasBody(request),
    upgrade,
  }
}

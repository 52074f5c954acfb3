import {
  constants,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2'
import type { Socket } from 'node:net'
import { limitStall, type Occupant } from '../lane/connections.js'
import { SocketPeer } from '../lane/peer.js'
import type { Fields } from '../policy/fields.js'
import type { Call } from './call.js'
import { Http2Call } from './http2-call.js'

const ignore = () => {}

/** One client's HTTP/2 connection. It uses Node's streams bare: its request and response objects cost a fifth more. */
export class Http2Session implements Occupant {
  readonly used = true
  readonly closing = false
  quietSweeps = 0
  readonly #streams = new Set<ServerHttp2Stream>()

  constructor(
    readonly socket: Socket,
    private readonly session: ServerHttp2Session,
    handle: (call: Call) => void,
  ) {
    const peer = new SocketPeer(socket)
    // Once the socket has closed, its address can no longer be had.
    void peer.address
    session.on(
      'stream',
      (stream: ServerHttp2Stream, parsed: IncomingHttpHeaders, _: number, raw?: Fields) => {
        this.quietSweeps = 0
        this.#streams.add(stream)
        stream.on('error', ignore).on('close', () => this.#streams.delete(stream))
        const call = new Http2Call(stream, peer, parsed, raw as Fields)
        if (parsed.expect?.toLowerCase() === '100-continue') call.writeInterim(100, [])
        handle(call)
      },
    )
  }

  get busy(): boolean {
    return this.#streams.size > 0
  }

  /** One stalled stream must not hold its page, or those who share its body, for as long as its session lives. */
  sweep(): void {
    for (const stream of this.#streams) limitStall(stream, () => stream.close(constants.NGHTTP2_CANCEL))
  }

  drain(): void {
    this.session.close()
  }
}

import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import Fastify, { type FastifyInstance } from 'fastify'
import type { Refusal } from '../cache/answer.js'
import { serialiseHead } from '../http/head-text.js'
import { NO_SCHEMAS } from '../http/no-schemas.js'
import { Bridge } from './bridge.js'
import type { Call } from './call.js'
import { TIMEOUTS } from './connections.js'
import { Http1Call, Http1Request } from './http1-call.js'
import type { Lane } from './lane.js'

export const MAX_REQUEST_HEAD_BYTES = 32 * 1024

const PARSE_ERRORS: Record<string, Refusal> = {
  HPE_HEADER_OVERFLOW: { status: 431, reason: 'head-too-large' },
  HPE_CHUNK_EXTENSIONS_OVERFLOW: { status: 413, reason: 'bad-request' },
  ERR_HTTP_REQUEST_TIMEOUT: { status: 408, reason: 'slow-head' },
}

/** Fastify on a server that listens to nothing: it is handed its connections. */
export function createHttpServer(lane: Lane, handle: (call: Call) => void): FastifyInstance<Server> {
  /** For each socket, its last two responses. */
  const latest = new WeakMap<Duplex, [ServerResponse, ServerResponse | undefined]>()
  const refused = new WeakSet<Duplex>()

  /** Pipelined requests are taken one at a time, as on the lane: the first may change what the second sees. */
  function inTurn(
    socket: Duplex,
    act: () => void,
    [before]: (ServerResponse | undefined)[] = latest.get(socket) ?? [],
  ): void {
    const actIfOpen = () => socket.writable && act()
    if (before && !before.closed) before.once('close', actIfOpen)
    else actIfOpen()
  }

  function takeUp({ socket }: IncomingMessage, outgoing: ServerResponse, act: () => void): void {
    if (socket instanceof Bridge) socket.track(outgoing)
    inTurn(socket, act)
    latest.set(socket, [outgoing, latest.get(socket)?.[0]])
  }

  function turnAway(socket: Duplex, failure: Refusal): void {
    if (refused.has(socket)) return
    refused.add(socket)
    const send = () => {
      const { status, headers, body } = lane.refuse('GET', failure)
      socket.end(serialiseHead(status, headers, 'close') + body, 'latin1')
    }
    const [current, before] = latest.get(socket) ?? []
    if (!current || current.req.complete) inTurn(socket, send)
    // The fault is in the body of a request that has been taken up, so it shares that request's turn. The lane
    // brings these bytes as that turn comes, and the request must go first.
    else process.nextTick(inTurn, socket, () => (current.headersSent ? socket.end() : send()), [before])
  }

  const app = Fastify({
    ...NO_SCHEMAS,
    serverFactory: (route) =>
      createServer(
        {
          IncomingMessage: Http1Request,
          maxHeaderSize: MAX_REQUEST_HEAD_BYTES,
          headersTimeout: TIMEOUTS.head * 1000,
          connectionsCheckingInterval: 1000,
          // Uploads are limited by their pace, and idle connections by the lane.
          requestTimeout: 0,
          keepAliveTimeout: 0,
          // Refused in its turn, like any other bad Host.
          requireHostHeader: false,
        },
        (incoming, outgoing) => takeUp(incoming, outgoing, () => route(incoming, outgoing)),
      ),
    // The router would decode the target, and refuse some that the origin may want.
    rewriteUrl: () => '/',
    clientErrorHandler: (error, socket) =>
      turnAway(socket, PARSE_ERRORS[error.code] ?? { status: 400, reason: 'bad-request' }),
  })
  // Taken before Fastify would look at the method or parse the body.
  app.addHook('onRequest', (request, reply) => {
    reply.hijack()
    handle(new Http1Call(request.raw, request.originalUrl, reply.raw))
  })

  // Beyond its default count, Node drops header lines without a word. The size limit is enough.
  app.server.maxHeadersCount = 0
  app.server.on('checkExpectation', (incoming, outgoing) => app.server.emit('request', incoming, outgoing))
  app.server.on('connect', (_, socket) =>
    turnAway(
      socket.on('error', () => {}),
      { status: 405, reason: 'method' },
    ),
  )
  app.server.on('upgrade', (incoming: IncomingMessage, socket: Socket, early: Buffer) => {
    socket.on('error', () => socket.destroy())
    socket.unshift(early)
    if (socket instanceof Bridge) socket.track()
    inTurn(socket, () => {
      const outgoing = new ServerResponse(incoming)
      outgoing.assignSocket(socket)
      // Node has let go of this socket, so nothing else passes these on.
      socket.on('drain', () => outgoing.emit('drain'))
      outgoing.once('finish', () => socket.end())
      handle(new Http1Call(incoming, incoming.url as string, outgoing, incoming.headers.upgrade))
    })
  })
  return app
}

import type { Duplex } from 'node:stream'
import { Bridge } from '../lane/bridge.js'
import type { Lane } from '../lane/lane.js'
import { Upload } from '../origin/upload.js'
import { field } from '../policy/fields.js'
import { isEventStream } from '../policy/lifetime.js'
import { type Ask, classify } from '../policy/request.js'
import { answer, hit } from '../proxy/gate.js'
import {
  discard,
  errorResponse,
  hitNote,
  pageResponse,
  type Response,
  serialiseHead,
} from '../proxy/response.js'
import { headOf, type Incoming, isWellFormed } from './incoming.js'
import { isGone, type Outgoing, writeInterim, writeResponse } from './outgoing.js'

/** Undefined for a stream of unknown length. */
function sizeOf({ body, headers }: Response): number | undefined {
  return Buffer.isBuffer(body) ? body.length : Number(field(headers, 'content-length')) || undefined
}

/** Answers the requests that reach the HTTP server. */
export class Handler {
  readonly #lane: Lane
  /** Tunnels and event streams, which would never finish by themselves. */
  readonly #endless = new Set<Duplex | Outgoing>()

  constructor(lane: Lane) {
    this.#lane = lane
  }

  /** Never rejects. */
  async handle(incoming: Incoming, target: string, outgoing: Outgoing): Promise<void> {
    const { context } = this.#lane
    let response: Response | undefined
    try {
      const askedAt = context.clock.now()
      const head = headOf(incoming, target)
      const wellFormed = isWellFormed(head)
      const hasHost = incoming.httpVersion === '1.0' || field(head.headers, 'host') !== undefined
      const ask = wellFormed && hasHost ? classify(context.rules, head) : undefined
      response = ask
        ? await this.#respond(ask, incoming, outgoing)
        : this.#refuse(head.method, wellFormed ? 'bad-host' : 'bad-request', askedAt)
      // The rest of an unread body would be taken for the next request.
      const readAll = !head.hasBody || (incoming.complete && incoming.readableLength === 0)
      this.#send(response, incoming, outgoing, ask !== undefined && readAll && !head.upgrade)
      if (ask) this.#lane.accessLog?.write(ask, response.status, sizeOf(response), response.note, askedAt)
    } catch (err) {
      context.log.error({ err }, 'cannot answer')
      if (response) discard(response)
      outgoing.destroy()
    }
  }

  #send(response: Response, incoming: Incoming, outgoing: Outgoing, mayKeepAlive: boolean): void {
    const { context, draining } = this.#lane
    if (isGone(outgoing)) discard(response)
    else if (response.tunnel) this.#tunnel(incoming.socket, response, response.tunnel)
    else {
      if (response.page) outgoing.once('close', context.store.hold(response.page))
      else if (isEventStream(response.headers)) this.#trackEndless(outgoing)
      writeResponse(outgoing, response, mayKeepAlive && !draining)
    }
  }

  endEndless(): void {
    for (const stream of this.#endless) stream.destroy()
  }

  #refuse(method: string, reason: string, now: number): Response {
    this.#lane.context.tally.answered('refused', 0)
    return errorResponse(method, { status: 400, reason }, '', now)
  }

  #respond(ask: Ask, incoming: Incoming, outgoing: Outgoing): Response | Promise<Response> {
    const { socket } = incoming
    if (socket instanceof Bridge && socket.prepared) {
      const { prepared } = socket
      socket.prepared = undefined
      return prepared
    }
    const { context } = this.#lane
    const now = context.clock.now()
    const page = hit(context, ask, now)
    if (page) return pageResponse(page, ask, hitNote(page, now), now)
    const length = field(ask.head.headers, 'content-length')
    return answer(context, ask, {
      upload: ask.head.hasBody
        ? new Upload(incoming, length ? Number(length) : undefined, context.clock)
        : undefined,
      onInterim: (status, headers) => writeInterim(outgoing, status, headers),
      isGone: () => isGone(outgoing),
    })
  }

  #tunnel(client: Duplex, { status, headers }: Response, origin: Duplex): void {
    client.write(serialiseHead(status, headers), 'latin1')
    this.#trackEndless(client)
    origin.on('error', () => client.destroy()).on('close', () => client.end())
    client.on('close', () => origin.destroy())
    client.pipe(origin).pipe(client)
  }

  #trackEndless(stream: Duplex | Outgoing): void {
    this.#endless.add(stream)
    stream.once('close', () => this.#endless.delete(stream))
  }
}

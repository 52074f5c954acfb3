import type { Socket } from 'node:net'
import type { Duplex, Writable } from 'node:stream'
import { type Answer, discard, type Refusal } from '../cache/answer.js'
import type { Client } from '../cache/client.js'
import type { Lookup } from '../cache/lookup.js'
import { hitAnswer } from '../cache/page-answer.js'
import type { Site } from '../cache/site.js'
import { begin, isHit, respond } from '../cache/steps.js'
import { isEventStream } from '../http/content.js'
import { field } from '../http/fields.js'
import { serialiseHead } from '../http/head-text.js'
import { Upload } from '../http/upload.js'
import { type CacheRequest, classify } from '../policy/request.js'
import { splitUrl } from '../policy/target.js'
import { type Call, expectationOf, isWellFormed, onClose } from './call.js'
import type { Served } from './hosts.js'
import type { Lane } from './lane.js'
import { ownAnswerTo } from './own-answers.js'

function bytesSent({ body, tunnel }: Answer): number {
  if (tunnel) return (tunnel as Socket).bytesRead
  return Buffer.isBuffer(body) ? body.length : body.sent
}

/** Answers the requests that reach the HTTP/1 and HTTP/2 servers. */
export class Handler {
  readonly #lane: Lane
  /** Tunnels and event streams, which would never finish by themselves. */
  readonly #endless = new Set<Writable>()

  constructor(lane: Lane) {
    this.#lane = lane
  }

  /** Never rejects. */
  async handle(call: Call): Promise<void> {
    const lane = this.#lane
    let reply = call.prefetched?.answer
    try {
      const askedAt = (call.prefetched ?? call.lookedUp)?.askedAt ?? lane.clock.now()
      const read = call.lookedUp ?? this.#read(call)
      if ('status' in read) {
        // A reload may have removed the site since the lane began to answer.
        return this.#send(call, reply ?? lane.refuse(call.head.method, read), undefined)
      }
      const { request, served } = read
      const { site } = served
      const own = reply ? undefined : ownAnswerTo(lane, served, request)
      if (own) site.tally.answered('own', 0)
      reply ??= own
      if (!reply) {
        const found = call.lookedUp?.found ?? begin(site, request, askedAt)
        reply = isHit(found)
          ? hitAnswer(found.page, request, askedAt)
          : await this.#respond(call, site, request, found)
      }
      if (lane.accessLog) this.#logWhenSent(call, request, reply, askedAt)
      this.#send(call, reply, site)
    } catch (err) {
      lane.log.error({ err }, 'cannot answer')
      if (reply) discard(reply)
      call.sink.destroy(err as Error)
    }
  }

  endEndless(): void {
    for (const stream of this.#endless) stream.destroy()
  }

  #read({ head, isHttp10 }: Call): { request: CacheRequest; served: Served } | Refusal {
    if (head.method === 'CONNECT') return { status: 405, reason: 'method' }
    if (!isWellFormed(head)) return { status: 400, reason: 'bad-request' }
    if (!isHttp10 && expectationOf(head) === 'unknown') return { status: 417, reason: 'bad-request' }
    const { hosts } = this.#lane
    const host = field(head.headers, 'host')
    const served = hosts.find(host)
    const request = isHttp10 || host !== undefined ? classify((served ?? hosts).rules, head) : undefined
    if (!request) return { status: 400, reason: 'bad-host' }
    // An origin goes by the host in an absolute target (RFC 9112 §3.2.2).
    const isOneSite =
      head.target[0] === '/' || head.target === '*' || hosts.find(splitUrl(head.target)?.host) === served
    return served && isOneSite ? { request, served } : { status: 421, reason: 'unknown-host' }
  }

  #respond(call: Call, site: Site, request: CacheRequest, found: Lookup): Promise<Answer> {
    const { hasBody, headers } = request.head
    const length = Number(field(headers, 'content-length')) || undefined
    const client: Client = {
      upload: hasBody ? new Upload(call.body, length, site.clock, site.budgets.queuedBodies) : undefined,
      onInterim: (status, interim) => call.writeInterim(status, interim),
      onLeave: call.onLeave,
    }
    return respond(site, request, client, found)
  }

  #logWhenSent(call: Call, request: CacheRequest, reply: Answer, askedAt: number): void {
    const wasGone = call.isGone()
    const write = () =>
      this.#lane.accessLog?.write(
        request,
        reply.status,
        wasGone ? 0 : bytesSent(reply),
        reply.cacheStatus,
        askedAt,
      )
    onClose(call, write)
  }

  /** A request that reached no site is its connection's last. */
  #send(call: Call, reply: Answer, site: Site | undefined): void {
    if (call.isGone()) discard(reply)
    else if (reply.tunnel && call.tunnel) this.#tunnel(call.tunnel, reply, reply.tunnel)
    else {
      if (reply.page && site)
        call.sink.on(
          'close',
          site.store.hold(reply.page, () => call.sink.destroy()),
        )
      else if (isEventStream(reply.headers)) this.#trackEndless(call.sink)
      call.write(reply, site !== undefined && !this.#lane.draining)
    }
  }

  #tunnel(client: Duplex, { status, headers }: Answer, origin: Duplex): void {
    client.write(serialiseHead(status, headers), 'latin1')
    this.#trackEndless(client)
    origin.on('error', () => client.destroy()).on('close', () => client.end())
    client.on('close', () => origin.destroy())
    client.pipe(origin).pipe(client)
  }

  #trackEndless(stream: Writable): void {
    this.#endless.add(stream)
    stream.once('close', () => this.#endless.delete(stream))
  }
}

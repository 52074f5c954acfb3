import type { Duplex, Writable } from 'node:stream'
import { serialiseHead } from '../lane/head-text.js'
import type { Lane } from '../lane/lane.js'
import { Upload } from '../origin/upload.js'
import { field } from '../policy/fields.js'
import { isEventStream } from '../policy/lifetime.js'
import { type Ask, classify } from '../policy/request.js'
import { type Answer, discard } from '../proxy/answer.js'
import { answer, hit, type Refusal, refuse } from '../proxy/gate.js'
import { hitNote, pageAnswer } from '../proxy/page-answer.js'
import { type Call, expectationOf, isWellFormed } from './call.js'

/** Undefined for a stream of unknown length. */
function sizeOf({ body, headers }: Answer): number | undefined {
  return Buffer.isBuffer(body) ? body.length : Number(field(headers, 'content-length')) || undefined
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
    const { context } = this.#lane
    let reply = call.prepared
    try {
      const askedAt = context.clock.now()
      const ask = this.#admit(call)
      if ('status' in ask) return this.#send(call, refuse(context, call.head.method, ask), false)
      reply ??= this.#hit(ask, askedAt) ?? (await this.#ask(call, ask))
      this.#send(call, reply, true)
      this.#lane.accessLog?.write(ask, reply.status, sizeOf(reply), reply.note, askedAt)
    } catch (err) {
      context.log.error({ err }, 'cannot answer')
      if (reply) discard(reply)
      call.sink.destroy(err as Error)
    }
  }

  endEndless(): void {
    for (const stream of this.#endless) stream.destroy()
  }

  #admit({ head, isHttp10 }: Call): Ask | Refusal {
    if (head.method === 'CONNECT') return { status: 405, reason: 'method' }
    if (!isWellFormed(head)) return { status: 400, reason: 'bad-request' }
    if (!isHttp10 && expectationOf(head) === 'unknown') return { status: 417, reason: 'bad-request' }
    const lacksHost = !isHttp10 && field(head.headers, 'host') === undefined
    return (!lacksHost && classify(this.#lane.context.rules, head)) || { status: 400, reason: 'bad-host' }
  }

  #hit(ask: Ask, now: number): Answer | undefined {
    const page = hit(this.#lane.context, ask, now)
    return page && pageAnswer(page, ask, hitNote(page, now), now)
  }

  #ask(call: Call, ask: Ask): Promise<Answer> {
    const { context } = this.#lane
    const length = field(ask.head.headers, 'content-length')
    return answer(context, ask, {
      upload: ask.head.hasBody
        ? new Upload(call.body, length ? Number(length) : undefined, context.clock)
        : undefined,
      onInterim: (status, headers) => call.writeInterim(status, headers),
      isGone: () => call.isGone(),
    })
  }

  #send(call: Call, reply: Answer, mayKeepAlive: boolean): void {
    const { context, draining } = this.#lane
    if (call.isGone()) discard(reply)
    else if (reply.tunnel && call.tunnel) this.#tunnel(call.tunnel, reply, reply.tunnel)
    else {
      if (reply.page) call.sink.on('close', context.store.hold(reply.page))
      else if (isEventStream(reply.headers)) this.#trackEndless(call.sink)
      call.write(reply, mayKeepAlive && !draining)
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

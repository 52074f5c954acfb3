import type { TLSSocket } from 'node:tls'
import { EMPTY } from '../cache/answer.js'
import { hitFields, hitStatus } from '../cache/page-answer.js'
import { begin, isHit } from '../cache/steps.js'
import { deferred } from '../herd/deferred.js'
import { withoutLength } from '../http/fields.js'
import { isRead } from '../http/status.js'
import type { Inbox } from '../http2/inbox.js'
import { Code } from '../http2/protocol.js'
import type { Request } from '../http2/request.js'
import { type Application, Session } from '../http2/session.js'
import type { Stream } from '../http2/stream.js'
import type { Page } from '../store/page.js'
import type { Store } from '../store/store.js'
import { type Call, expectationOf } from './call.js'
import type { Occupant } from './connections.js'
import { blockOf, Http2Call, hasContent, headOf } from './http2-call.js'
import { Http2Heads } from './http2-heads.js'
import type { Lane } from './lane.js'
import type { SocketPeer } from './peer.js'
import { readyWire, takesWire } from './prepared.js'
import type { PlainHead } from './recognise.js'
import type { Wire } from './wire.js'

/** How long a GET that has not ended is given to show that it has no body. */
const BODY_DOUBT_MS = 5000

/** One client's HTTP/2 connection. Plain hits take the lane's steps, and all else goes to the handler. */
export class Http2Connection implements Occupant, Application {
  readonly #session: Session
  readonly #heads: Http2Heads
  /** The hits of the bytes in hand. */
  #hits: { stream: Stream; page: Page; store: Store }[] = []
  used = false
  quietSweeps = 0

  constructor(
    private readonly lane: Lane,
    readonly socket: TLSSocket,
    readonly peer: SocketPeer,
    private readonly handle: (call: Call) => void,
  ) {
    const session = new Session(socket, this)
    this.#session = session
    this.#heads = new Http2Heads(peer.remember())
    socket.allowHalfOpen = false
    // RFC 9113 §9.2.1
    socket.disableRenegotiation()
    socket.on('data', (bytes: Buffer) => {
      lane.batch.hurry()
      session.receive(bytes)
      session.flush()
      this.#holdUnsent()
    })
    if (lane.draining) session.drain()
  }

  get busy(): boolean {
    return this.#session.isBusy
  }

  get delivering(): boolean {
    return this.#session.isDelivering
  }

  get closing(): boolean {
    return this.#session.isClosed
  }

  sweep(): void {
    this.#session.sweep()
  }

  drain(): void {
    this.#session.drain()
    this.#session.flush()
  }

  failed(err: unknown): void {
    this.lane.log.error({ err }, 'cannot answer')
  }

  answer(stream: Stream, request: Request | undefined): void {
    this.used = true
    this.quietSweeps = 0
    if (!request) {
      // Its method is unknown, and an answer without content suits any.
      const { status, headers } = this.lane.refuse('HEAD', { status: 431, reason: 'head-too-large' })
      stream.respond(blockOf(status, withoutLength(headers)), EMPTY)
      return
    }
    const head = stream.inbox ? undefined : this.#heads.read(this.lane.recogniser, request)
    if (head && this.#answerPlain(stream, head)) return
    const sent = headOf(stream, request, this.peer)
    if (expectationOf(sent) === 'continue') stream.inform(blockOf(100, []))
    if (stream.inbox && isRead(request.method) && request.length === undefined)
      this.#handleOnceBegun(stream, stream.inbox, request)
    else this.handle(new Http2Call(stream, sent))
  }

  /** Some clients end a GET with an empty DATA frame, and not with its head. It has no body then, and may be a hit. */
  async #handleOnceBegun(stream: Stream, inbox: Inbox, request: Request): Promise<void> {
    const { promise, resolve } = deferred<void>()
    const cancelTimer = this.lane.clock.after(BODY_DOUBT_MS, resolve)
    await Promise.race([inbox.begun(), promise])
    cancelTimer()
    if (!stream.isClosed) this.handle(new Http2Call(stream, headOf(stream, request, this.peer)))
  }

  /** False if the request is not the lane's to answer. */
  #answerPlain(stream: Stream, head: PlainHead): boolean {
    const now = this.lane.clock.now()
    const shortcut = head.shape.served?.shortcuts.take(head, now)
    if (shortcut) {
      this.#sendWire(stream, head, shortcut.page, shortcut.wire, now)
      return true
    }
    const request = head.request()
    if (!request) return false
    const { served } = head
    const found = begin(served.site, request, now)
    if (isHit(found) && takesWire(request, found.page)) {
      const wire = readyWire(found.page, request, now)
      served.shortcuts.add(head, found, wire, now)
      this.#sendWire(stream, head, found.page, wire, now)
    } else this.handle(new Http2Call(stream, head, { request, served, found, askedAt: now }))
    return true
  }

  #sendWire(stream: Stream, head: PlainHead, page: Page, wire: Wire, now: number): void {
    const { lane } = this
    const { status } = page
    const body = hasContent(status) ? wire.body : EMPTY
    wire.block ??= blockOf(status, [...wire.fields, ...hitFields(page, wire.body.length, now)])
    stream.respond(wire.block, body)
    this.#hits.push({ stream, page, store: head.served.site.store })
    if (!lane.accessLog) return
    const cacheStatus = hitStatus(page, now)
    stream.onClose = () => lane.accessLog?.writeHit(head, status, body.length, cacheStatus, now)
  }

  /** Most have left by now. The memory of the others counts until they have. */
  #holdUnsent(): void {
    const hits = this.#hits
    if (hits.length > 0) this.#hits = []
    for (const { stream, page, store } of hits) {
      if (stream.isClosed) continue
      const { onClose } = stream
      const release = store.hold(page, () => stream.reset(Code.internal))
      stream.onClose = () => {
        release()
        onClose?.()
      }
    }
  }
}

import type { Socket } from 'node:net'
import { discard, EMPTY } from '../cache/answer.js'
import { borrow } from '../cache/borrow.js'
import type { CacheStatus } from '../cache/cache-status.js'
import { LeaveSignal } from '../cache/client.js'
import type { Hit, Lookup, Miss } from '../cache/lookup.js'
import { hitStatus } from '../cache/page-answer.js'
import { afterLoan, begin, isHit, respond, type Start } from '../cache/steps.js'
import type { Fields } from '../http/fields.js'
import { serialiseHead } from '../http/head-text.js'
import type { CacheRequest } from '../policy/request.js'
import type { LentPage } from '../store/forms.js'
import type { Page } from '../store/page.js'
import type { Held, Store } from '../store/store.js'
import type { AccessLog } from './access-log.js'
import type { Sender } from './batch.js'
import { Bridge } from './bridge.js'
import type { Occupant } from './connections.js'
import { Handover } from './handover.js'
import type { Lane } from './lane.js'
import { SocketPeer } from './peer.js'
import { lentWire, type Parts, type Prepared, prepare, readyWire, takesWire } from './prepared.js'
import { mayBeProxyHeader, readProxyHeader } from './proxy-protocol.js'
import { MAX_KEPT_TEXT, type PlainHead } from './recognise.js'
import type { Wire } from './wire.js'
import { Writer } from './writer.js'

const MAX_BACKLOG_BYTES = 64 * 1024
/**
 * A client that stops sending within this time of its request still gets the answer, if that needs no longer in
 * the queue. One that stops later has left.
 */
const HALF_CLOSE_MS = 100

/**
 * One client's connection. Requests are taken one at a time, so answers keep their order whether the lane
 * or the server writes them.
 */
export class Connection implements Occupant, Sender {
  readonly peer: SocketPeer
  readonly leaving = new LeaveSignal()
  readonly #lane: Lane
  readonly #writer: Writer
  #handover: Handover | undefined
  /** For an answer that the lane will write itself. */
  #waiting = false
  /** Bytes that came before their turn. */
  #backlog: Buffer | undefined
  /** Whether any bytes have followed the request in hand. */
  #pipelined = false
  /** A hit that goes out with the others of this turn, or before anything else happens on the connection. */
  #unsent: Wire | undefined
  #unsentPage: Page | undefined
  #logUnsent: (() => void) | undefined
  /** The last head that was read, and the text that it began, if it did. */
  #lastHead: PlainHead | undefined
  #lastText = ''
  /** When it last sent something that was not a hit. */
  #askedAt = 0
  #halfClosed = false
  #reading = true
  #proceeding = false
  quietSweeps = 0
  closing = false
  countedFrom = 0
  hits = 0
  #askedAny = false
  /** True until its first bytes have shown whether they are a PROXY header. */
  #mayBeRelayed: boolean
  /** That of the latest request. */
  #store: Store | undefined

  constructor(
    lane: Lane,
    readonly socket: Socket,
    descriptor?: number,
    peer = new SocketPeer(socket),
  ) {
    this.#lane = lane
    this.peer = peer
    this.#mayBeRelayed = !peer.secure
    this.#writer = new Writer(socket, this.peer.secure, descriptor)
    socket.on('error', () => socket.destroy())
    socket.on('drain', () => this.proceed())
    socket.on('close', () => {
      this.leaving.leave()
      this.#handover?.bridge.destroy()
    })
    socket.on('end', () => {
      const atOnce = lane.clock.now() - this.#askedAt < HALF_CLOSE_MS
      this.#halfClosed = atOnce && !this.#handover?.bridge.streaming
      if (!this.#halfClosed) return this.#end()
      this.proceed()
      if (this.busy)
        socket.once(
          'close',
          lane.clock.after(HALF_CLOSE_MS, () => this.leaving.leave()),
        )
    })
  }

  get used(): boolean {
    return this.#askedAny || (this.#handover?.bridge.requests ?? 0) > 0
  }

  get busy(): boolean {
    if (this.#unsent || this.socket.writableLength > 0) return true
    return !this.closing && (this.#waiting || (this.#handover?.bridge.unanswered ?? 0) > 0)
  }

  /** `bytes` may be overwritten once this returns. */
  receive(bytes: Buffer, length: number): void {
    if (this.closing || this.socket.destroyed) return
    this.flush()
    this.quietSweeps = 0
    this.#pipelined = true
    if (this.#backlog) this.#backlog = Buffer.concat([this.#backlog, bytes.subarray(0, length)])
    else {
      this.#proceeding = true
      const used = this.#consume(bytes, length)
      this.#proceeding = false
      if (used < length) this.#backlog = Buffer.from(bytes.subarray(used, length))
    }
    if (!this.#unsent) this.#lane.batch.hurry()
    if (!this.#waiting && !this.#backlog && !this.#handover) return
    this.#askedAt = this.#lane.clock.now()
    this.proceed()
  }

  flush(): void {
    const wire = this.#unsent
    if (!wire) return
    this.#unsent = undefined
    try {
      if (this.socket.writable && !this.#writer.wire(wire)) this.#holdUntilSent(this.#unsentPage)
    } catch (error) {
      this.#fail(error)
    }
    this.#unsentPage = undefined
    if (this.#logUnsent) this.#onceSent(this.#logUnsent)
    this.#logUnsent = undefined
  }

  proceed(): void {
    if (this.#proceeding) return
    const backlog = this.#backlog
    if (backlog) {
      this.#proceeding = true
      const used = this.#consume(backlog, backlog.length)
      this.#proceeding = false
      this.#backlog = used < backlog.length ? backlog.subarray(used) : undefined
    }
    if (this.#halfClosed && !this.#waiting && !this.#backlog && !this.#handover?.owes) this.#end()
    const reading =
      this.closing || (!this.#handover?.bridge.full && (this.#backlog?.length ?? 0) < MAX_BACKLOG_BYTES)
    if (reading === this.#reading) return
    this.#reading = reading
    if (reading) this.socket.resume()
    else this.socket.pause()
  }

  /** Sends what is left, and reads on: closing on unread bytes is a reset, which can destroy the answer. */
  close(): void {
    this.flush()
    this.closing = true
    this.quietSweeps = 0
    this.#backlog = undefined
    this.socket.end()
    this.proceed()
  }

  /** Sends the rest of an answer that was begun before the socket was made, and closes. */
  sendLast(rest: Parts, page: Page, store: Store): void {
    this.#store = store
    if (this.socket.writable && !this.#writer.parts(rest)) this.#holdUntilSent(page)
    this.close()
  }

  /** `sent` is the text of the request's head. */
  answerMiss(head: PlainHead, request: CacheRequest, found: Lookup, sent: string, askedAt: number): void {
    if (this.socket.destroyed) return
    this.#askedAny = true
    this.#mayBeRelayed = false
    this.#store = head.served.site.store
    this.#askedAt = askedAt
    this.#await(head, request, found, sent, askedAt).catch((error) => this.#fail(error))
  }

  /** A throw while serving one connection ends that connection, never the process. */
  #fail(err: unknown): void {
    this.#lane.log.error({ err }, 'cannot answer')
    this.closing = true
    this.socket.destroy()
  }

  #end(): void {
    this.#halfClosed = false
    this.leaving.leave()
    if (this.closing || !this.#handover?.active) this.close()
    else this.#handover.bridge.push(null)
  }

  /** Deals with as many bytes as the state allows, and returns how many that was. */
  #consume(bytes: Buffer, length: number): number {
    try {
      return this.#takeRequests(bytes, length)
    } catch (error) {
      this.#fail(error)
      return length
    }
  }

  #takeRequests(bytes: Buffer, length: number): number {
    let text: string | undefined
    let at = this.#mayBeRelayed ? this.#takeProxyHeader(bytes, length) : 0
    while (!this.#mayBeRelayed && at < length && !this.#waiting) {
      if (this.closing) return length
      const from = at
      if (this.#handover?.active) {
        at = this.#handover.take(bytes, at, length)
        if (at === from) break
      } else if (this.socket.writableNeedDrain) break
      else {
        text ??= bytes.toString('latin1', 0, length)
        at = this.#takeRequest(text, at)
      }
    }
    return at
  }

  #takeProxyHeader(bytes: Buffer, length: number): number {
    const isBelieved = mayBeProxyHeader(bytes[0]) && this.#lane.hosts.rules.isTrustedProxy(this.peer.address)
    const header = isBelieved ? readProxyHeader(bytes.subarray(0, length)) : undefined
    if (header === 'incomplete' && length < MAX_BACKLOG_BYTES && !this.#halfClosed) return 0
    this.#mayBeRelayed = false
    // The HTTP server refuses what is malformed.
    if (typeof header !== 'object') return 0
    this.peer.relayFor(header.address)
    return header.length
  }

  #takeRequest(text: string, at: number): number {
    const { clock, draining } = this.#lane
    const head = this.#read(text, at)
    if (!head) {
      this.#toServer().beginUnknown()
      return at
    }
    if (!this.#askedAny) this.#lane.expectsOneShots = !head.shape.keepAlive
    this.#askedAny = true
    this.#pipelined = head.end < text.length
    const now = clock.now()
    const { served } = head.shape
    this.#store = served?.site.store
    const shortcut = draining ? undefined : served?.shortcuts.take(head, now)
    if (shortcut) {
      this.#send(head, shortcut.page, shortcut.wire, now)
      return head.end
    }
    const request = head.request()
    if (!request) {
      this.#toServer().begin(head, text.slice(at, head.end))
      return head.end
    }
    const found = begin(head.served.site, request, now)
    if (isHit(found)) this.#writeHit(head, request, found, now)
    else {
      const sent = text.slice(at, head.end)
      if (!(found.kind === 'fetch' && this.#borrow(head, request, found, sent, now)))
        this.answerMiss(head, request, found, sent, now)
    }
    return head.end
  }

  /** False if the disk has not been asked. */
  #borrow(head: PlainHead, request: CacheRequest, miss: Miss, sent: string, askedAt: number): boolean {
    this.#waiting = borrow(head.served.site, request, miss, (page, now) => {
      try {
        if (page && this.socket.writable && this.#mayKeepAlive(head) && takesWire(request, page))
          this.#writeLent(request, page, askedAt, now)
        else
          this.#await(head, request, afterLoan(request, miss, page, now), sent, askedAt).catch((error) =>
            this.#fail(error),
          )
      } catch (error) {
        this.#fail(error)
      }
    })
    if (this.#waiting) this.peer.remember()
    return this.#waiting
  }

  #writeLent(request: CacheRequest, page: LentPage, askedAt: number, now: number): void {
    const wire = lentWire(page, now)
    page.term.beforeEnd(() => {
      try {
        const bytes = this.#writer.lent(wire)
        if (bytes > 0) this.#holdUntilSent({ bytes })
        this.#log(request, page.status, page.bodyLength, hitStatus(page, now), askedAt)
        this.#waiting = false
        this.quietSweeps = 0
        this.proceed()
      } catch (error) {
        this.#fail(error)
      }
    })
  }

  /** A reload sends the same bytes again, and most other requests the same fields. */
  #read(text: string, at: number): PlainHead | undefined {
    const { recogniser } = this.#lane
    const last = this.#lastHead
    if (at === 0 && last?.shape.recogniser === recogniser && this.#lastText === text) return last
    const head = recogniser.read(text, at, this.peer, last?.shape)
    this.#lastHead = text.length <= MAX_KEPT_TEXT ? head : undefined
    this.#lastText = at === 0 && this.#lastHead ? text : ''
    return head
  }

  #toServer(): Handover {
    if (!this.#handover) {
      this.#handover = new Handover(new Bridge(this), (text) =>
        this.#lane.recogniser.read(text, 0, this.peer),
      )
      this.#lane.http.emit('connection', this.#handover.bridge)
    }
    return this.#handover
  }

  #holdUntilSent(page: Held | undefined): void {
    if (page)
      this.socket.write(
        EMPTY,
        this.#store?.hold(page, () => this.socket.destroy()),
      )
  }

  #send(head: PlainHead, page: Page, wire: Wire, now: number): void {
    if (this.#lane.accessLog) {
      const cacheStatus = hitStatus(page, now)
      this.peer.remember()
      this.#logUnsent = () =>
        this.#lane.accessLog?.writeHit(head, page.status, wire.body.length, cacheStatus, now)
    }
    this.#unsent = wire
    this.#unsentPage = page
    if (this.#pipelined) this.flush()
    else this.#lane.batch.add(this)
  }

  #writeHit(head: PlainHead, request: CacheRequest, hit: Hit, now: number): void {
    const { otherHits } = this.#lane
    const { page } = hit
    const keepAlive = this.#mayKeepAlive(head)
    if (!keepAlive || !takesWire(request, page)) {
      this.#write(
        head,
        request,
        otherHits.prepare(page, request, keepAlive, now),
        hitStatus(page, now),
        now,
        page,
      )
      return
    }
    const wire = readyWire(page, request, now)
    this.#send(head, page, wire, now)
    head.served.shortcuts.add(head, hit, wire, now)
  }

  async #await(
    head: PlainHead,
    request: CacheRequest,
    found: Start,
    sent: string,
    askedAt: number,
  ): Promise<void> {
    const { socket, leaving } = this
    this.#waiting = true
    this.peer.remember()
    let answered = false
    const onInterim = (status: number, headers: Fields) => {
      if (head.shape.isHttp11 && !answered && socket.writable)
        socket.write(serialiseHead(status, headers), 'latin1')
    }
    const answer = await respond(
      head.served.site,
      request,
      { onLeave: leaving.onLeave, onInterim },
      found,
      askedAt,
    )
    const { status, headers, body, cacheStatus, page } = answer
    answered = true
    leaving.clear()
    this.#waiting = false
    this.quietSweeps = 0
    if (!socket.writable) {
      discard(answer)
      this.#log(request, status, 0, cacheStatus, askedAt)
    } else if (Buffer.isBuffer(body)) {
      this.#write(
        head,
        request,
        prepare(status, headers, body, this.#mayKeepAlive(head)),
        cacheStatus,
        askedAt,
        page,
      )
      this.proceed()
    } else {
      // Chunking and pacing a stream is the server's work.
      const handover = this.#toServer()
      handover.bridge.prefetched = { answer, askedAt }
      handover.begin(head, sent)
    }
  }

  #log(...line: Parameters<AccessLog['write']>): void {
    if (!this.#lane.accessLog) return
    this.peer.remember()
    this.#onceSent(() => this.#lane.accessLog?.write(...line))
  }

  /** Calls back once the socket has taken the whole answer. */
  #onceSent(callback: () => void): void {
    const { socket } = this
    if (socket.writable && socket.writableLength > 0) socket.write(EMPTY, callback)
    else callback()
  }

  #mayKeepAlive(head: PlainHead): boolean {
    return head.shape.keepAlive && !this.#lane.draining
  }

  #write(
    head: PlainHead,
    request: CacheRequest,
    prepared: Prepared,
    cacheStatus: CacheStatus,
    askedAt: number,
    page?: Held,
  ): void {
    const { socket } = this
    if (!this.#writer.parts(prepared)) this.#holdUntilSent(page)
    this.#log(request, prepared.status, prepared.body.length, cacheStatus, askedAt)
    if (this.#mayKeepAlive(head)) return
    // A client that asked to close sends nothing more, so there is nothing to linger for.
    if (head.shape.keepAlive || this.#pipelined || socket.writableLength > 0 || this.peer.secure) this.close()
    else {
      this.closing = true
      socket.destroy()
    }
  }
}

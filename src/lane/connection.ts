import type { Server } from 'node:http'
import type { Socket } from 'node:net'
import type { Fields } from '../policy/fields.js'
import { type Ask, classify } from '../policy/request.js'
import type { Peer } from '../policy/traits.js'
import type { AccessLog } from '../proxy/access-log.js'
import type { Context } from '../proxy/context.js'
import { answer, hit } from '../proxy/gate.js'
import { hitNote, type Note, serialiseHead } from '../proxy/response.js'
import type { Page } from '../store/page.js'
import type { Rendition } from '../store/rendition.js'
import { Bridge } from './bridge.js'
import { type OtherHits, type Prepared, prepare, readyRendition } from './prepared.js'
import { MAX_HEAD_BYTES, type PlainHead, type Recogniser, type Shape } from './recognise.js'
import { sendSoon, writePrepared, writeRendition } from './writing.js'

/** What all of a listener's connections share. */
export interface Lane {
  readonly context: Context
  /** The server that gets whatever the lane does not answer. */
  readonly http: Server
  readonly recogniser: Recogniser
  readonly otherHits: OtherHits
  readonly accessLog: AccessLog | undefined
  readonly draining: boolean
}

type State =
  /** Between requests. */
  | 'ready'
  /** For an answer that the lane will write itself. */
  | 'waiting'
  /** The server is being given a head that came in pieces; the lane watches for its end. */
  | 'head'
  /** The server is being given a body of known length. */
  | 'body'
  /** The server has a whole request, and the connection returns to the lane when it has answered. */
  | 'answering'
  /** The framing is in doubt, so every further byte is the server's. */
  | 'server'
  | 'closing'

const MAX_BACKLOG_BYTES = 64 * 1024
const MAX_KEPT_TEXT = 4096
const HEAD_END = '\r\n\r\n'

class SocketPeer implements Peer {
  #address: string | undefined

  constructor(
    private readonly socket: Socket,
    readonly secure: boolean,
  ) {}

  /** A system call that most hits never need. */
  get address(): string {
    this.#address ??= (this.socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '')
    return this.#address
  }
}

export const peerOf = (socket: Socket): Peer => new SocketPeer(socket, 'encrypted' in socket)

/**
 * One client's connection. Requests are taken one at a time, so answers keep their order whether the lane
 * or the server writes them.
 */
export class Connection {
  readonly peer: Peer
  readonly #lane: Lane
  #state: State = 'ready'
  #bridge: Bridge | undefined
  /** Bytes that came before their turn. */
  #backlog: Buffer | undefined
  /** Whether any bytes have followed the request in hand. */
  #pipelined = false
  /** A hit that goes out with the others of this turn, or before anything else happens on the connection. */
  #unsent: Rendition | undefined
  #lastShape: Shape | undefined
  #headSoFar = ''
  #bodyLeft = 0
  /** How many requests the server has been given. */
  #handedOver = 0
  #reading = true
  #proceeding = false
  /** Sweeps since the client last sent something, or was last owed something. */
  quietSweeps = 0
  /** Whether a whole request has ever come. */
  used = false

  constructor(
    lane: Lane,
    readonly socket: Socket,
  ) {
    this.#lane = lane
    this.peer = peerOf(socket)
    socket.on('error', () => socket.destroy())
    socket.on('drain', () => this.proceed())
    socket.on('close', () => this.#bridge?.destroy())
    socket.on('end', () => {
      // As in Node's own server, a client that stops sending has left.
      if (this.#state === 'ready' || this.#state === 'waiting' || this.#state === 'closing') this.close()
      else this.#bridge?.push(null)
    })
  }

  get closing(): boolean {
    return this.#state === 'closing'
  }

  /** Whether the client is owed an answer. */
  get busy(): boolean {
    if (this.#unsent || this.socket.writableLength > 0) return true
    return !this.closing && (this.#state === 'waiting' || (this.#bridge?.unanswered ?? 0) > 0)
  }

  /** `bytes` may be overwritten once this returns. */
  receive(bytes: Buffer, length: number): void {
    if (this.#state === 'closing') return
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
    if (this.#backlog || this.#bridge) this.proceed()
  }

  flush(): void {
    const rendition = this.#unsent
    if (!rendition) return
    this.#unsent = undefined
    if (this.socket.writable) writeRendition(this.socket, this.peer.secure, rendition)
  }

  proceed(): void {
    if (this.#proceeding) return
    const bridge = this.#bridge
    if (this.#state === 'answering' && bridge?.requests === this.#handedOver && bridge.unanswered === 0) {
      if (bridge.writable) this.#state = 'ready'
    }
    const backlog = this.#backlog
    if (backlog) {
      this.#proceeding = true
      const used = this.#consume(backlog, backlog.length)
      this.#proceeding = false
      this.#backlog = used < backlog.length ? backlog.subarray(used) : undefined
    }
    const reading = this.closing || (!this.#bridge?.full && (this.#backlog?.length ?? 0) < MAX_BACKLOG_BYTES)
    if (reading === this.#reading) return
    this.#reading = reading
    if (reading) this.socket.resume()
    else this.socket.pause()
  }

  /** Sends what is left, and reads on: closing on unread bytes is a reset, which can destroy the answer. */
  close(): void {
    this.flush()
    this.#state = 'closing'
    this.quietSweeps = 0
    this.#backlog = undefined
    this.socket.end()
    this.proceed()
  }

  /** Deals with as many bytes as the state allows, and returns how many that was. */
  #consume(bytes: Buffer, length: number): number {
    let text: string | undefined
    let at = 0
    while (at < length) {
      const state = this.#state
      if (state === 'closing') return length
      if (state === 'waiting' || state === 'answering') break
      if (state === 'server') at = this.#feed(bytes, at, length)
      else if (state === 'body') {
        const end = Math.min(length, at + this.#bodyLeft)
        this.#expectBody(this.#bodyLeft - (end - at))
        at = this.#feed(bytes, at, end)
      } else {
        if (state === 'ready' && this.socket.writableNeedDrain) break
        text ??= bytes.toString('latin1', 0, length)
        at = state === 'ready' ? this.#takeRequest(bytes, text, at) : this.#watchHead(bytes, text, at)
      }
    }
    return at
  }

  #takeRequest(bytes: Buffer, text: string, at: number): number {
    const { context, recogniser } = this.#lane
    const head = recogniser.read(text, at, this.peer, this.#lastShape)
    if (!head) {
      this.#state = 'head'
      return at
    }
    this.used = true
    this.#pipelined = head.end < text.length
    // A shape keeps the text that it was cut from in memory.
    this.#lastShape = text.length <= MAX_KEPT_TEXT ? head.shape : undefined
    const ours = (head.method === 'GET' || head.method === 'HEAD') && !head.hasBody
    const ask = ours ? classify(context.rules, head, head.shape.traits) : undefined
    if (!ask?.host) {
      this.#handOver(head)
      return this.#feed(bytes, at, head.end)
    }
    const now = context.clock.now()
    const page = hit(context, ask, now)
    if (page) this.#writeHit(head, ask, page, now)
    else this.#await(head, ask, text.slice(at, head.end), now)
    return head.end
  }

  /** llhttp gets each piece at once, so that it alone judges a malformed head and times a slow one. */
  #watchHead(bytes: Buffer, text: string, at: number): number {
    const before = this.#headSoFar.length
    const joined = this.#headSoFar + text.slice(at, at + MAX_HEAD_BYTES)
    const found = joined.indexOf(HEAD_END, Math.max(0, before - HEAD_END.length))
    if (found < 0 && joined.length < MAX_HEAD_BYTES) {
      this.#headSoFar = joined
      return this.#feed(bytes, at, text.length)
    }
    this.#headSoFar = ''
    this.used = true
    const head = this.#lane.recogniser.read(joined, 0, this.peer)
    if (head) {
      this.#handOver(head)
      return this.#feed(bytes, at, at + head.end - before)
    }
    this.#state = 'server'
    return at
  }

  #handOver(head: PlainHead): void {
    this.#handedOver++
    this.#expectBody(head.shape.bodyLength)
  }

  #expectBody(bytes: number): void {
    this.#bodyLeft = bytes
    this.#state = bytes > 0 ? 'body' : 'answering'
  }

  #feed(bytes: Buffer, from: number, to: number): number {
    this.#openBridge().feed(Buffer.from(bytes.subarray(from, to)))
    return to
  }

  #openBridge(): Bridge {
    if (!this.#bridge) {
      this.#bridge = new Bridge(this)
      this.#lane.http.emit('connection', this.#bridge)
    }
    return this.#bridge
  }

  #writeHit(head: PlainHead, ask: Ask, page: Page, now: number): void {
    const { accessLog, otherHits } = this.#lane
    const keepAlive = this.#mayKeepAlive(head)
    if (
      keepAlive &&
      head.method === 'GET' &&
      !ask.conditions &&
      (!ask.removedQuery || page.record.status === 200)
    ) {
      const rendition = readyRendition(page, ask, now)
      this.#unsent = rendition
      if (this.#pipelined) this.flush()
      else sendSoon(this)
      accessLog?.write(ask, page.record.status, rendition.body.length, hitNote(page, now), now)
    } else this.#write(head, ask, otherHits.prepare(page, ask, keepAlive, now), hitNote(page, now), now)
  }

  async #await(head: PlainHead, ask: Ask, sent: string, askedAt: number): Promise<void> {
    const { socket } = this
    this.#state = 'waiting'
    // Once the socket has closed, its address can no longer be had.
    void this.peer.address
    const isGone = () => !socket.writable
    const onInterim = (status: number, headers: Fields) => {
      if (head.shape.isHttp11 && waiting && !isGone()) socket.write(serialiseHead(status, headers), 'latin1')
    }
    let waiting = true
    const response = await answer(this.#lane.context, ask, { isGone, onInterim })
    waiting = false
    if (isGone()) {
      if (!Buffer.isBuffer(response.body)) response.body.close()
    } else if (Buffer.isBuffer(response.body)) {
      this.#state = 'ready'
      this.quietSweeps = 0
      const { status, headers, body, note } = response
      this.#write(
        head,
        ask,
        prepare(status, headers, body as Buffer, this.#mayKeepAlive(head)),
        note,
        askedAt,
      )
      this.proceed()
    } else {
      // Chunking and pacing a stream is the server's work.
      this.#handOver(head)
      const bridge = this.#openBridge()
      bridge.prepared = response
      bridge.feed(Buffer.from(sent, 'latin1'))
    }
  }

  #mayKeepAlive(head: PlainHead): boolean {
    return head.shape.keepAlive && !this.#lane.draining
  }

  #write(head: PlainHead, ask: Ask, prepared: Prepared, note: Note, askedAt: number): void {
    const { socket } = this
    writePrepared(socket, this.peer.secure, prepared)
    this.#lane.accessLog?.write(ask, prepared.status, prepared.body.length, note, askedAt)
    if (this.#mayKeepAlive(head)) return
    // A client that asked to close sends nothing more, so there is nothing to linger for.
    if (head.shape.keepAlive || this.#pipelined || socket.writableLength > 0 || this.peer.secure) this.close()
    else {
      this.#state = 'closing'
      socket.destroy()
    }
  }
}

import type { Duplex } from 'node:stream'
import { Budget } from '../herd/budget.js'
import { ShortSet } from '../herd/short-set.js'
import { Delivery } from './delivery.js'
import type { Field } from './field.js'
import { type Frame, FrameReader } from './frame-reader.js'
import { HpackDecoder } from './hpack-decoder.js'
import { Inbox } from './inbox.js'
import { Allowance, EARNED, LIMITS } from './limits.js'
import { Outbox } from './outbox.js'
import {
  Code,
  ConnectionError,
  Flag,
  HEADER_TABLE_BYTES,
  INITIAL_WINDOW,
  MAX_WINDOW,
  NOTHING,
  read31,
  Type,
  words,
} from './protocol.js'
import { areTrailers, type Request, readRequest } from './request.js'
import { OWN_SETTINGS, readSettings } from './settings.js'
import { type Carrier, Stream } from './stream.js'

export interface Application {
  /** Each stream must be answered or reset. There is no request if its head is too large. */
  answer(stream: Stream, request: Request | undefined): void
  /** A throw that is no fault of the client's. It has ended this connection and no other. */
  failed(error: unknown): void
}

/** The server's side of one HTTP/2 connection (RFC 9113): its streams' states, and what each frame does to them. */
export class Session implements Carrier {
  /** `draining` takes no new streams, and `closed` reads nothing more. */
  #state: 'open' | 'draining' | 'closed' = 'open'
  readonly #streams = new ShortSet<Stream>()
  /** The highest stream that the client has opened, that was taken up, and that the client may not know is over. */
  #lastOpened = 0
  #lastTaken = 0
  #lastDeclined = 0
  #initialWindow = INITIAL_WINDOW
  /** Bytes of the connection's window that the client has used and not been given back. */
  #ungranted = 0
  readonly #delivery = new Delivery()
  readonly #wideUploads = new Budget(LIMITS.wideUploads)
  readonly #resets = new Allowance('resets')
  readonly #pings = new Allowance('pings')
  readonly #settings = new Allowance('settings')
  readonly #empties = new Allowance('empty frames')
  readonly #decoder = new HpackDecoder()
  readonly #reader = new FrameReader((frame) => this.#take(frame))
  readonly #outbox: Outbox

  /** The owner passes on what the socket reads, and destroys a socket that outlasts `isClosed`. */
  constructor(
    socket: Duplex,
    private readonly application: Application,
  ) {
    this.#outbox = new Outbox(socket, {
      finished: (stream) => this.#finish(stream),
      wrote: (frames, bytes) => {
        this.#empties.earn(EARNED * frames)
        this.#pings.earn(frames)
        if (frames > 0) this.#delivery.sent(bytes)
      },
      rested: () => {
        if (this.#state === 'open' || this.#streams.size > 0) return
        this.#state = 'closed'
        socket.end()
      },
      failed: (error) => {
        socket.destroy()
        application.failed(error)
      },
    })
    socket.on('error', () => socket.destroy()).on('close', () => this.#closeAll())
    this.#outbox.control(Type.settings, 0, 0, OWN_SETTINGS)
    this.#grant(0, LIMITS.connectionWindow - INITIAL_WINDOW)
  }

  /** Whether the client is owed an answer, or the rest of one. After a graceful close that holds until it hangs up. */
  get isBusy(): boolean {
    return this.isClosed ? this.#delivery.isRecent : this.#streams.size > 0 || this.#outbox.isAnswering
  }

  /** Whether it may still be receiving a download that has all been sent. */
  get isDelivering(): boolean {
    return this.#delivery.isInDoubt
  }

  get isClosed(): boolean {
    return this.#state === 'closed'
  }

  /** What this makes ready to send waits for `flush`. `bytes` may be overwritten once this returns. */
  receive(bytes: Buffer): void {
    if (this.isClosed) return
    this.#outbox.hold()
    try {
      this.#reader.read(bytes)
    } catch (error) {
      this.#fail(error)
    }
  }

  flush(): void {
    this.#outbox.flush()
  }

  /** Takes no more streams, and closes once those in hand are over (§6.8). */
  drain(): void {
    if (this.#state !== 'open') return
    this.#state = 'draining'
    this.#outbox.control(Type.goAway, 0, 0, words(this.#lastTaken, Code.none))
  }

  /** Must be called each second. It is the session's only clock. */
  sweep(): void {
    this.#delivery.sweep()
    if (this.isClosed) return
    if (!this.isBusy && this.#delivery.startPing()) this.#outbox.control(Type.ping, 0, 0, words(0, 0))
    this.#outbox.sweep()
    for (const allowance of [this.#resets, this.#pings, this.#settings, this.#empties]) allowance.earn()
    try {
      this.#reader.sweep()
      this.#cancelStalled()
    } catch (error) {
      this.#fail(error)
    }
  }

  wake(stream: Stream): void {
    this.#outbox.wake(stream)
  }

  reset(stream: Stream, code: Code): void {
    this.#decline(stream.id, code)
    this.#close(stream)
  }

  /** A stream answers for its own window. The wait for its turn on a slow line counts against the connection. */
  #cancelStalled(): void {
    const streams = this.#streams.all()
    const areAllStalled = this.#outbox.progress.isStalled(
      streams.some(({ hasUnsent }) => hasUnsent),
      true,
    )
    for (const stream of streams) {
      const { progress, hasUnsent, window } = stream
      if (progress.isStalled(hasUnsent, window <= 0) || (hasUnsent && areAllStalled))
        this.reset(stream, Code.cancel)
    }
  }

  #take(frame: Frame): void {
    const { type, id } = frame
    if (type === Type.headers) this.#takeHeaders(frame)
    else if (type === Type.windowUpdate) this.#takeWindowUpdate(id, read31(frame.bytes, frame.from))
    else if (type === Type.data) this.#takeData(frame)
    else if (type === Type.reset) this.#takeReset(id)
    else if (type === Type.settings) this.#takeSettings(frame)
    else if (type === Type.ping) this.#takePing(frame)
    else if (type === Type.pushPromise) throw new ConnectionError(Code.protocol, 'a push from a client')
    else {
      this.#empties.spend()
      if (type === Type.goAway) this.drain()
    }
    if (this.#outbox.unsentFrames > LIMITS.unsentFrames)
      throw new ConnectionError(Code.calm, 'too many unread frames')
  }

  /** Undefined if it has closed. Frames can cross with its closing, so those are dropped (§5.1). */
  #streamOf(id: number): Stream | undefined {
    if (id > this.#lastOpened || id % 2 === 0)
      throw new ConnectionError(Code.protocol, 'a stream that was never opened')
    return this.#streams.find((stream) => stream.id === id)
  }

  #takeHeaders({ id, flags, bytes, from, to }: Frame): void {
    const fields = this.#decoder.decode(bytes, from, to)
    const ends = (flags & Flag.endStream) !== 0
    if (id > this.#lastOpened && id % 2 === 1) {
      this.#open(id, fields, ends)
      return
    }
    const stream = this.#streamOf(id)
    if (!stream) {
      if (id > this.#lastDeclined) throw new ConnectionError(Code.protocol, 'a stream that is used again')
      this.#empties.spend()
    } else if (stream.inbox?.isArriving && !(ends && fields && areTrailers(fields)))
      this.#refuse(id, Code.protocol)
    else this.#deliver(stream, NOTHING, 0, true)
  }

  #open(id: number, fields: Field[] | undefined, ends: boolean): void {
    this.#lastOpened = id
    const request = fields && readRequest(fields)
    if (this.#state !== 'open' || this.#streams.size >= LIMITS.streams) this.#refuse(id, Code.refused)
    else if (fields && (!request || (ends && request.length))) this.#refuse(id, Code.protocol)
    else {
      if (!request) this.#resets.spend()
      const stream = new Stream(id, this.#initialWindow, this)
      if (!ends)
        stream.inbox = new Inbox(request?.length, this.#wideUploads, (bytes) => this.#grant(id, bytes))
      this.#lastTaken = id
      this.#streams.add(stream)
      this.application.answer(stream, request)
    }
  }

  #takeData({ id, flags, length, bytes, from, to }: Frame): void {
    const stream = this.#streamOf(id)
    const ends = (flags & Flag.endStream) !== 0
    // The connection's window comes back long before it runs out, so no client can overrun it.
    this.#ungranted += length
    if (this.#ungranted >= LIMITS.connectionWindow / 4) {
      this.#grant(0, this.#ungranted)
      this.#ungranted = 0
    }
    if (stream ? from === to && !ends : length < LIMITS.triflingBytes) this.#empties.spend()
    if (stream) this.#deliver(stream, bytes.subarray(from, to), length, ends)
  }

  #deliver({ id, inbox }: Stream, part: Buffer, counted: number, ends: boolean): void {
    const fault = inbox?.isArriving ? inbox.add(part, counted, ends) : Code.streamClosed
    if (fault !== undefined) this.#refuse(id, fault)
  }

  #takeReset(id: number): void {
    const stream = this.#streamOf(id)
    if (stream) {
      this.#close(stream)
      this.#resets.spend()
    } else this.#empties.spend()
  }

  /** §6.9 */
  #takeWindowUpdate(id: number, increment: number): void {
    if (increment < LIMITS.triflingBytes) this.#empties.spend()
    const flow = id === 0 ? this.#outbox : this.#streamOf(id)
    if (!flow) return
    if (increment > 0 && flow.window + increment <= MAX_WINDOW) {
      flow.window += increment
      if (flow instanceof Stream) this.wake(flow)
      return
    }
    const code = increment === 0 ? Code.protocol : Code.flowControl
    if (id === 0) throw new ConnectionError(code, 'a bad window update')
    this.#refuse(id, code)
  }

  #takeSettings(frame: Frame): void {
    this.#settings.spend()
    if (frame.flags & Flag.ack) return
    const { initialWindow = this.#initialWindow, smallestTable } = readSettings(frame)
    if (smallestTable < HEADER_TABLE_BYTES) this.#outbox.owesTableSize = true
    for (const stream of this.#streams.all()) {
      stream.window += initialWindow - this.#initialWindow
      if (stream.window > MAX_WINDOW)
        throw new ConnectionError(Code.flowControl, 'a window that is too large')
      this.wake(stream)
    }
    this.#initialWindow = initialWindow
    this.#outbox.control(Type.settings, Flag.ack, 0)
  }

  #takePing({ flags, bytes, from, to }: Frame): void {
    this.#pings.spend()
    if (flags & Flag.ack) this.#delivery.acknowledged()
    else this.#outbox.control(Type.ping, Flag.ack, 0, bytes.subarray(from, to))
  }

  #grant(id: number, bytes: number): void {
    this.#outbox.control(Type.windowUpdate, 0, id, words(bytes))
  }

  #decline(id: number, code: Code): void {
    this.#lastDeclined = Math.max(this.#lastDeclined, id)
    this.#outbox.control(Type.reset, 0, id, words(code))
  }

  /** A stream error (§5.4.2). */
  #refuse(id: number, code: Code): void {
    const stream = this.#streams.find((stream) => stream.id === id)
    if (stream) this.reset(stream, code)
    else this.#decline(id, code)
    this.#resets.spend()
  }

  /** §8.1: once the answer is whole, the rest of the request is not wanted. */
  #finish(stream: Stream): void {
    if (stream.inbox?.isArriving) this.reset(stream, Code.none)
    else this.#close(stream)
  }

  #close(stream: Stream): void {
    this.#streams.delete(stream)
    this.#outbox.forget(stream)
    stream.close()
  }

  #closeAll(): void {
    this.#state = 'closed'
    this.#delivery.giveUp()
    for (const stream of this.#streams.all()) this.#close(stream)
  }

  #fail(error: unknown): void {
    const isClients = error instanceof ConnectionError
    const notice = words(this.#lastTaken, isClients ? error.code : Code.internal)
    this.#outbox.control(
      Type.goAway,
      0,
      0,
      isClients ? Buffer.concat([notice, Buffer.from(error.message)]) : notice,
    )
    this.#closeAll()
    if (!isClients) this.application.failed(error)
  }
}

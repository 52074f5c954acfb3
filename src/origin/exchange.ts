import type { Duplex } from 'node:stream'
import type { Dispatcher } from 'undici'
import type { Clock } from '../herd/clock.js'
import type { Failure } from '../herd/coordinator.js'
import { deferred } from '../herd/deferred.js'
import type { Admission, Slot, Slots, Urgency } from '../herd/governor.js'
import { endToEnd, type Fields, field } from '../policy/fields.js'
import { isEventStream, type ResponseHead } from '../policy/lifetime.js'
import { Body } from './body.js'
import { Pace, type PaceListener } from './pace.js'
import type { Server, Servers } from './servers.js'
import { type Upload, UploadError } from './upload.js'

export interface OriginRequest {
  method: string
  target: string
  headers: Fields
  upload?: Upload
  upgrade?: string
  /** Whether it may be sent again on a dropped connection (rule 17). */
  replayable: boolean
  urgency: Urgency
  /** Asked as it leaves the queue. False spares the origin a request that nobody waits for. */
  mayStart?(): boolean
  onInterim?(status: number, headers: Fields): void
}

export interface OriginResponse extends ResponseHead {
  kind: 'response'
  /** Whoever takes the response must release it. */
  body: Body
  /** How long the origin has sent nothing, while free to send. */
  silentFor(): number
}

export type Reply =
  | OriginResponse
  | { kind: 'upgrade'; headers: Fields; socket: Duplex }
  | { kind: 'failed'; failure: Failure; error?: Error }

export interface Link {
  servers: Servers
  slots: Slots
  clock: Clock
  timeout: number
  /** Called once for each request that was sent, with its status if it got one. */
  onOutcome(status: number | undefined, tookMs: number): void
}

/** The reason for a request that was dropped at its turn. Nobody hears it. */
export const UNWANTED = 'unwanted'

const RETRY_AFTER_MS = 1000
const NONE: readonly Server[] = []

const latin1 = (raw: readonly (Buffer | string)[]) => raw.map((part) => part.toString('latin1'))
export const unsent = (status: number, reason: string): Extract<Reply, { kind: 'failed' }> => ({
  kind: 'failed',
  failure: { status, reason, responded: false, retryIn: RETRY_AFTER_MS },
})

/** One request to the origin: its turn in the queue, its timeouts and its one retry. */
export class Exchange implements Dispatcher.DispatchHandler, PaceListener {
  readonly #reply = deferred<Reply>()
  readonly #link: Link
  readonly #request: OriginRequest
  readonly #pace: Pace
  #slot: Slot | undefined
  #server: Server | undefined
  #refusedBy = NONE
  #start: Buffer | undefined
  #body: Body | undefined
  /** Set while the request is on a connection. */
  #abort: ((error?: Error) => void) | undefined
  #sentAt = 0
  #replayable: boolean
  #over = false

  constructor(link: Link, request: OriginRequest) {
    this.#link = link
    this.#request = request
    this.#pace = new Pace(link.clock, this)
    this.#replayable = request.replayable
    if (!request.upload) this.#queue()
    else {
      request.upload.headStart().then(
        (start) => {
          this.#start = start
          this.#queue()
        },
        (error) => this.onError(error),
      )
    }
  }

  /** Never rejects. */
  get reply(): Promise<Reply> {
    return this.#reply.promise
  }

  #takeSlot(onTurn: (admission: Admission) => void): void {
    const { urgency } = this.#request
    const slot = this.#link.slots.take(urgency.priority, onTurn)
    this.#slot = slot
    urgency.onRaise = () => slot.raise(urgency.priority)
    if (this.#over) slot.release()
  }

  #queue(): void {
    this.#takeSlot((admission) => {
      if (admission !== 'granted') return this.#finish(unsent(503, admission))
      if (this.#request.mayStart?.() === false) return this.#finish(unsent(503, UNWANTED))
      this.#sentAt = this.#link.clock.now()
      this.#pace.start(this.#link.timeout)
      this.#dispatch(this.#link.servers.pick(this.#sentAt, NONE) as Server)
    })
  }

  #dispatch(server: Server): void {
    const { method, target, headers, upload, upgrade } = this.#request
    if (this.#server) this.#server.active--
    this.#server = server
    server.active++
    const options = {
      method,
      // undici cannot send `*`. RFC 9112 §3.2.4 gives it this other spelling.
      path: target === '*' ? `http://${field(headers, 'host')}` : target,
      headers: headers as string[],
      body: upload && !upload.complete ? this.#relay(upload) : this.#start,
      upgrade,
      // The connector ignores it. Without one, undici would reconnect whenever Host changes.
      servername: 'origin',
    }
    server.pool.dispatch(options as Dispatcher.DispatchOptions, this)
  }

  async *#relay(upload: Upload): AsyncGenerator<Buffer> {
    yield this.#start as Buffer
    while (!upload.complete) {
      this.#pace.waitForClient()
      const part = await upload.next()
      this.#pace.clientIsBack()
      if (upload.complete) await this.#pace.excuse(this.#regainSlot())
      if (this.#over) return
      if (part.length > 0) yield part
    }
  }

  /** The origin starts to work when it has the last byte, so that waits for a slot. */
  async #regainSlot(): Promise<void> {
    if (this.#slot || this.#over) return
    const admission = await new Promise<Admission>((resolve) => this.#takeSlot(resolve))
    if (admission !== 'granted') this.#finish(unsent(503, admission))
  }

  #releaseSlot(): void {
    this.#slot?.release()
    this.#slot = undefined
  }

  onStall(): void {
    this.#releaseSlot()
  }

  onLaggards(): void {
    this.#body?.dropLaggards()
  }

  onSilence(): void {
    this.#server?.failed(this.#link.clock.now())
    this.#finish(this.#failure(504, 'origin-timeout'))
  }

  #failure(status: number, reason: string, error?: Error): Reply {
    if (!this.#body) this.#link.onOutcome(undefined, this.#link.clock.now() - this.#sentAt)
    return { kind: 'failed', failure: { status, reason, responded: false }, error }
  }

  #finish(reply: Reply | undefined, state: 'whole' | 'cut' = 'cut'): void {
    if (this.#over) return
    this.#over = true
    if (this.#server) this.#server.active--
    this.#pace.stop()
    this.#abort?.()
    this.#body?.end(state)
    if (reply) this.#reply.resolve(reply)
    this.#releaseSlot()
  }

  onConnect(abort: (error?: Error) => void): void {
    this.#abort = abort
    if (this.#over) abort()
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    const { clock, onOutcome } = this.#link
    const headers = endToEnd(latin1(raw))
    this.#replayable = false
    if (status < 100) throw new Error(`the origin sent status ${status}`)
    if (status < 200) {
      this.#request.onInterim?.(status, headers)
      return true
    }
    // A stream can last for days, and through these it would keep every later purge in memory.
    this.#request.mayStart = undefined
    this.#request.onInterim = undefined
    const receivedAt = clock.now()
    const delay = receivedAt - this.#sentAt
    // RFC 9110 §6.6.1
    if (field(headers, 'date') === undefined) headers.push('Date', new Date(receivedAt).toUTCString())
    this.#pace.heard()
    this.#server?.answered(status, receivedAt)
    onOutcome(status, delay)
    if (isEventStream(headers)) {
      this.#pace.allowSilence()
      this.#releaseSlot()
    }
    const body = new Body({
      resume: () => {
        this.#pace.clientIsBack()
        if (!this.#over) resume()
      },
      abort: () => this.#finish(undefined),
    })
    this.#body = body
    const silentFor = () => this.#pace.silentFor
    this.#reply.resolve({ kind: 'response', status, headers, receivedAt, delay, body, silentFor })
    return true
  }

  onData(chunk: Buffer): boolean {
    this.#pace.heard()
    if (chunk.length === 0 || this.#body?.push(chunk)) return true
    this.#pace.waitForClient()
    return false
  }

  onComplete(): void {
    this.#abort = undefined
    this.#finish(undefined, this.#server?.resetting ? 'cut' : 'whole')
  }

  onUpgrade(status: number, raw: Buffer[] | string[] | null, socket: Duplex): void {
    // Left by skipContinue, it would keep the tunnel from flowing.
    socket.removeAllListeners('readable')
    this.#abort = undefined
    this.#link.onOutcome(status, this.#link.clock.now() - this.#sentAt)
    this.#finish({ kind: 'upgrade', headers: latin1(raw ?? []), socket })
  }

  onError(error: Error & { code?: string }): void {
    if (this.#over) return
    const server = this.#server
    const wasSent = this.#abort !== undefined
    this.#abort = undefined
    if (error instanceof UploadError) {
      this.#finish(unsent(error.reason === 'slow-upload' ? 408 : 400, error.reason))
    } else if (error.code === 'UND_ERR_INVALID_ARG' || !server) this.#finish(unsent(400, 'bad-request'))
    else if (!wasSent) this.#tryElsewhere(server, error)
    else if (this.#replayable && server.droppedKeepAlives.has(error)) {
      this.#replayable = false
      this.#dispatch(server)
    } else this.#finish(this.#failure(502, 'origin-broke', error))
  }

  /** Nothing was sent, so even a POST can go to another server. */
  #tryElsewhere(server: Server, error: Error & { code?: string }): void {
    const now = this.#link.clock.now()
    server.failed(now)
    this.#refusedBy = [...this.#refusedBy, server]
    const next = this.#link.servers.pick(now, this.#refusedBy)
    if (next) this.#dispatch(next)
    else
      this.#finish(
        this.#failure(error.code === 'UND_ERR_CONNECT_TIMEOUT' ? 504 : 502, 'origin-unreachable', error),
      )
  }
}

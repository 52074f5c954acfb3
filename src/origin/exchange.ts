import type { Duplex } from 'node:stream'
import type { Logger } from 'pino'
import type { Script } from '../files/route.js'
import type { WallClock } from '../herd/clock.js'
import { type Failure, notTried, UNWANTED } from '../herd/coordinator.js'
import { deferred } from '../herd/deferred.js'
import { endOfTurn } from '../herd/end-of-turn.js'
import type { Admission, Slot, Slots, Urgency } from '../herd/slots.js'
import { Body } from '../http/body.js'
import { hasValidator, isEventStream } from '../http/content.js'
import { endToEnd, type Fields, field } from '../http/fields.js'
import { Spool } from '../http/spool.js'
import { type Upload, UploadError } from '../http/upload.js'
import type { ResponseHead } from '../policy/lifetime.js'
import { withoutValues } from '../policy/target.js'
import { Pace, type PaceListener } from './pace.js'
import type { Server, Servers } from './servers.js'
import type { TransportFault, TransportHandler } from './transport.js'

export interface OriginRequest {
  method: string
  target: string
  headers: Fields
  upload?: Upload
  upgrade?: string
  /** The visitor's address, if it is not the last in X-Forwarded-For. */
  visitor?: string
  /** Whether it may be sent again on a dropped connection (rule 17). */
  replayable: boolean
  urgency: Urgency
  /** Asked as it leaves the queue. False spares the origin a request that nobody waits for. */
  mayStart?(): boolean
  onInterim?(status: number, headers: Fields): void
}

export interface OriginResponse extends ResponseHead {
  kind: 'response'
  receivedAt: number
  /** Whoever takes the response must release it. */
  body: Body
  /** How long the origin has sent nothing, while free to send. */
  silentFor(): number
}

export type Reply =
  | OriginResponse
  | { kind: 'upgrade'; headers: Fields; socket: Duplex }
  | { kind: 'failed'; failure: Failure; error?: Error }

/** What all exchanges with one origin share. */
export interface ExchangeEnvironment {
  servers: Servers
  slots: Slots
  clock: WallClock
  log: Logger | undefined
  timeout: number
  /** Called once for each request that was sent, with its status if it got one. */
  onOutcome(status: number | undefined, tookMs: number): void
}

const NONE: readonly Server[] = []

const failedWith = (failure: Failure): Reply => ({ kind: 'failed', failure })

/** The web server sends such a file itself, so a slow reader of it holds no PHP worker. */
const isFile = (headers: Fields) => field(headers, 'accept-ranges') === 'bytes' && hasValidator(headers)

/** One request to the origin: its turn in the queue, its timeouts and its one retry. */
export class Exchange implements TransportHandler, PaceListener {
  readonly #reply = deferred<Reply>()
  readonly #environment: ExchangeEnvironment
  readonly #request: OriginRequest
  readonly #script: Script | undefined
  readonly #pace: Pace
  #slot: Slot | undefined
  #isParked = false
  #holdsWorker = true
  /** An error or a file takes next to no time, however busy PHP is. */
  #showsSpeed = false
  #server: Server | undefined
  #refusedBy = NONE
  #uploadStart: Buffer | Spool | undefined
  #body: Body | undefined
  /** Set while the request is on a connection. */
  #abort: (() => void) | undefined
  #sentAt = 0
  #replayable: boolean
  #over = false

  /** `script` is set if the origin is PHP-FPM. */
  constructor(environment: ExchangeEnvironment, request: OriginRequest, script?: Script) {
    this.#script = script
    this.#environment = environment
    this.#request = request
    this.#pace = new Pace(environment.clock, this)
    this.#replayable = request.replayable
    const { upload, urgency } = request
    urgency.onWithdraw = () => this.#server ?? this.#finish(failedWith(UNWANTED))
    if (!upload) this.#queue()
    else {
      this.#readAhead(upload).then(
        (start) => {
          this.#uploadStart = start
          if (this.#over) this.#closeSpool()
          else this.#queue()
        },
        (error) => this.onFault('invalid', error),
      )
    }
  }

  /** Never rejects. */
  get reply(): Promise<Reply> {
    return this.#reply.promise
  }

  /**
   * FastCGI needs a body's length first. And PHP reads a whole POST before it runs the script, on what has come if
   * the rest does not: so streaming one would only hold a worker, or act on half a form.
   */
  async #readAhead(upload: Upload): Promise<Buffer | Spool> {
    const start = await upload.headStart()
    const mustBeWhole = this.#script && (upload.length === undefined || this.#request.method === 'POST')
    return mustBeWhole && !upload.complete ? Spool.of(upload, start) : start
  }

  #closeSpool(): void {
    if (this.#uploadStart instanceof Spool) this.#uploadStart.close()
  }

  #takeSlot(onTurn: (admission: Admission) => void): void {
    if (this.#over) return
    const { urgency } = this.#request
    const slot = this.#environment.slots.take(urgency, (admission) =>
      admission === 'reclaimed' ? this.#finish(failedWith(notTried(503, 'slow-client'))) : onTurn(admission),
    )
    this.#slot = slot
    urgency.onDefer = () => slot.defer()
    if (this.#over) slot.release()
  }

  #queue(): void {
    this.#takeSlot((admission) => {
      if (admission !== 'granted') return this.#finish(failedWith(notTried(503, admission)))
      if (this.#request.mayStart?.() === false) return this.#finish(failedWith(UNWANTED))
      const { clock, timeout, servers } = this.#environment
      this.#request.upload?.leaveQueue()
      this.#sentAt = clock.now()
      this.#pace.start(timeout)
      this.#send(servers.pick(this.#sentAt, NONE) as Server, false)
    })
  }

  #send(server: Server, needsNewConnection: boolean): void {
    const { method, target, headers, upload, upgrade, visitor } = this.#request
    if (this.#server) this.#server.active--
    this.#server = server
    server.active++
    const body = upload && !upload.complete ? this.#relay(upload) : this.#uploadStart
    const [replayable, script] = [this.#replayable, this.#script]
    server.transport.send(
      { method, target, headers, body, upgrade, replayable, needsNewConnection, script, visitor },
      this,
    )
  }

  async *#relay(upload: Upload): AsyncGenerator<Buffer> {
    yield this.#uploadStart as Buffer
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
    if (!this.#isParked || this.#over) return
    this.#isParked = false
    this.#slot?.release()
    const admission = await new Promise<Admission>((resolve) => this.#takeSlot(resolve))
    if (admission !== 'granted') this.#finish(failedWith(notTried(503, admission)))
  }

  onStall(): void {
    if (this.#isParked) return
    this.#isParked = true
    if (this.#holdsWorker) this.#slot?.park()
    else this.#slot?.release()
  }

  onLaggards(): void {
    const clients = this.#body?.dropLaggards()
    if (!clients) return
    const target = withoutValues(this.#request.target)
    this.#environment.log?.warn({ target, clients }, 'broke off slow clients who held up others')
  }

  onSilence(): void {
    this.#server?.failed(this.#environment.clock.now())
    this.#fail(504, 'origin-timeout')
  }

  #fail(status: number, reason: string, error?: Error): void {
    const { clock, onOutcome } = this.#environment
    if (!this.#body) onOutcome(undefined, clock.now() - this.#sentAt)
    this.#finish({ kind: 'failed', failure: { status, reason, responded: false }, error })
  }

  #finish(reply: Reply | undefined, state: 'whole' | 'cut' = 'cut', workerFree?: Promise<void>): void {
    if (this.#over) return
    this.#over = true
    if (this.#server) this.#server.active--
    this.#request.upload?.leaveQueue()
    this.#pace.stop()
    this.#abort?.()
    this.#body?.end(state)
    if (reply && !this.#body) this.#reply.resolve(reply)
    this.#closeSpool()
    const release = () => this.#slot?.release(state === 'whole' && this.#showsSpeed && !this.#isParked)
    if (workerFree) workerFree.then(release)
    else release()
  }

  onSent(abort: () => void): void {
    this.#abort = abort
    if (this.#over) abort()
  }

  onHead(status: number, fields: Fields, resume: () => void): void {
    const { clock, onOutcome } = this.#environment
    const headers = endToEnd(fields)
    this.#replayable = false
    if (status < 200) {
      this.#request.onInterim?.(status, headers)
      return
    }
    // A stream can last for days, and through these it would keep every later purge in memory.
    this.#request.mayStart = undefined
    this.#request.onInterim = undefined
    const receivedAt = clock.now()
    const delay = receivedAt - this.#sentAt
    // RFC 9110 §6.6.1
    if (field(headers, 'date') === undefined) headers.push('Date', new Date(clock.wall()).toUTCString())
    this.#pace.heard()
    this.#server?.answered(status, receivedAt)
    onOutcome(status, delay)
    this.#holdsWorker = this.#script !== undefined || !isFile(headers)
    this.#showsSpeed = this.#holdsWorker && status < 500
    if (isEventStream(headers)) {
      this.#pace.allowSilence()
      this.#slot?.release()
    }
    const body = new Body({
      resume: () => {
        this.#pace.clientIsBack()
        if (!this.#over) resume()
      },
      abort: () => this.#finish(undefined),
    })
    this.#body = body
    // If this machine's date has been set forward and the origin's has not, no answer is the older for it.
    const wallTime = Math.min(clock.wall(), receivedAt)
    const silentFor = () => this.#pace.silentFor
    const response: Reply = {
      kind: 'response',
      status,
      headers,
      receivedAt,
      wallTime,
      delay,
      body,
      silentFor,
    }
    endOfTurn().then(() => this.#reply.resolve(response))
  }

  onData(chunk: Buffer): boolean {
    this.#pace.heard()
    if (chunk.length === 0 || this.#body?.push(chunk)) return true
    this.#pace.waitForClient()
    return false
  }

  onEnd(workerFree?: Promise<void>): void {
    this.#abort = undefined
    this.#finish(undefined, 'whole', workerFree)
  }

  onUpgrade(headers: Fields, socket: Duplex): void {
    const { clock, onOutcome } = this.#environment
    this.#abort = undefined
    onOutcome(101, clock.now() - this.#sentAt)
    this.#finish({ kind: 'upgrade', headers, socket })
  }

  onFault(fault: TransportFault, error: Error): void {
    if (this.#over) return
    this.#abort = undefined
    const server = this.#server
    if (error instanceof UploadError)
      this.#finish({ kind: 'failed', failure: notTried(error.status, error.reason), error })
    else if (fault === 'invalid' || !server) this.#finish(failedWith(notTried(400, 'bad-request')))
    else if (fault === 'unreachable' || fault === 'connect-timeout') this.#tryElsewhere(server, fault, error)
    else if (fault === 'dropped' && this.#replayable) {
      this.#replayable = false
      this.#send(server, true)
    } else this.#fail(502, 'origin-broke', error)
  }

  /** Nothing was sent, so even a POST can go to another server. */
  #tryElsewhere(server: Server, fault: TransportFault, error: Error): void {
    const now = this.#environment.clock.now()
    server.failed(now)
    this.#refusedBy = [...this.#refusedBy, server]
    const next = this.#environment.servers.pick(now, this.#refusedBy)
    if (next) this.#send(next, false)
    else this.#fail(fault === 'connect-timeout' ? 504 : 502, 'origin-unreachable', error)
  }
}

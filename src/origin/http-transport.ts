import { isIP, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { Client, Dispatcher, Pool } from 'undici'
import { socketPathOf } from '../config/origin-url.js'
import type { Config } from '../config/schema.js'
import type { Clock } from '../herd/clock.js'
import { field } from '../http/fields.js'
import { connectorFor } from './connector.js'
import { MAX_RESPONSE_HEAD_BYTES } from './continue-filter.js'
import type { Transport, TransportFault, TransportHandler, TransportRequest } from './transport.js'
import * as undici from './undici-parts.js'

const CONNECT_TIMEOUT_MS = 5000
/** A name is looked up only for a new connection, and busy ones would never close by themselves. */
const NAME_LOOKUP_EVERY_MS = 30_000

function spells(bytes: Buffer, text: string): boolean {
  if (bytes.length !== text.length) return false
  for (let at = bytes.length - 1; at >= 0; at--) if (bytes[at] !== text.charCodeAt(at)) return false
  return true
}

let lastFields: readonly string[] = []

/** An origin's heads are much alike. Taking the last one's strings spares making them, and stored pages share them. */
function fieldsOf(raw: readonly Buffer[]): readonly string[] {
  const last = lastFields
  lastFields = raw.map((bytes, at) => {
    const text = last[at]
    return text !== undefined && spells(bytes, text) ? text : bytes.toString('latin1')
  })
  return lastFields
}

/** What the sockets have seen that undici does not pass on. */
class SocketErrors {
  /** Errors on connections that had already carried an answer. */
  readonly onUsedConnection = new WeakSet<Error>()
  /** True while undici handles a reset, which it takes for the end of a body that has no length. */
  isResetting = false

  watch(socket: Socket): void {
    socket.prependListener('error', (error) => {
      if (socket.bytesRead > 0) this.onUsedConnection.add(error)
      this.isResetting = true
      process.nextTick(() => {
        this.isResetting = false
      })
    })
  }
}

class UndiciHandler implements Dispatcher.DispatchHandler {
  #wasSent = false

  constructor(
    private readonly handler: TransportHandler,
    private readonly errors: SocketErrors,
  ) {}

  onConnect(abort: () => void): void {
    this.#wasSent = true
    this.handler.onSent(abort)
  }

  onHeaders(status: number, raw: Buffer[], resume: () => void): boolean {
    if (status < 100) throw new Error(`the origin sent status ${status}`)
    this.handler.onHead(status, fieldsOf(raw), resume)
    return true
  }

  onData(chunk: Buffer): boolean {
    return this.handler.onData(chunk)
  }

  onComplete(): void {
    if (this.errors.isResetting) this.handler.onFault('broken', new Error('the connection was reset'))
    else this.handler.onEnd()
  }

  onUpgrade(_status: number, raw: Buffer[] | string[] | null, socket: Duplex): void {
    this.handler.onUpgrade(fieldsOf((raw ?? []) as Buffer[]), socket)
  }

  onError(error: Error): void {
    this.handler.onFault(this.#faultOf(error), error)
  }

  #faultOf(error: Error & { code?: string }): TransportFault {
    if (error.code === 'UND_ERR_INVALID_ARG') return 'invalid'
    if (!this.#wasSent) return error.code === 'UND_ERR_CONNECT_TIMEOUT' ? 'connect-timeout' : 'unreachable'
    return this.errors.onUsedConnection.has(error) ? 'dropped' : 'broken'
  }
}

/** HTTP/1.1 to one server, over TCP, TLS or a Unix socket. */
export class HttpTransport implements Transport {
  readonly #origin: string
  readonly #options: Client.Options
  readonly #clock: Clock
  readonly #errors = new SocketErrors()
  /** Those that are finishing their last requests. */
  readonly #retired = new Set<Dispatcher>()
  readonly #poolLife: number
  #pool: Pool
  #poolMadeAt: number

  constructor(url: string, { ca, servername, timeout }: Config['origin'], clock: Clock) {
    const socketPath = socketPathOf(url)
    const { hostname, origin } = new URL(socketPath ? 'http://localhost' : url)
    const isNamed = !isIP(hostname.replace(/[[\]]/g, ''))
    const connection = {
      socketPath,
      ca,
      servername: servername ?? (isNamed ? hostname : undefined),
      timeout: Math.min(timeout, CONNECT_TIMEOUT_MS),
    }
    this.#origin = origin
    this.#options = {
      maxHeaderSize: MAX_RESPONSE_HEAD_BYTES,
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: connectorFor(connection, (socket) => this.#errors.watch(socket)),
    }
    this.#clock = clock
    this.#poolLife = isNamed && !socketPath ? NAME_LOOKUP_EVERY_MS : Infinity
    this.#pool = new undici.Pool(origin, this.#options)
    this.#poolMadeAt = clock.now()
  }

  send(request: TransportRequest, handler: TransportHandler): void {
    const { method, target, headers, body, upgrade, needsNewConnection } = request
    const options = {
      method,
      // undici cannot send `*`. RFC 9112 §3.2.4 gives it this other spelling.
      path: target === '*' ? `http://${field(headers, 'host')}` : target,
      headers: headers as string[],
      body,
      upgrade,
      // Nothing is pipelined anyway, and undici is spared unblocking the connection.
      blocking: false,
      // The connector ignores it. Without one, undici would reconnect whenever Host changes.
      servername: 'origin',
    }
    const dispatcher = needsNewConnection
      ? new undici.Client(this.#origin, this.#options)
      : this.#currentPool()
    dispatcher.dispatch(options as Dispatcher.DispatchOptions, new UndiciHandler(handler, this.#errors))
    if (needsNewConnection) this.#retire(dispatcher)
  }

  close(): Promise<void> {
    return this.#retire(this.#pool)
  }

  async destroy(): Promise<void> {
    this.#poolMadeAt = Infinity
    await Promise.allSettled([this.#pool, ...this.#retired].map((dispatcher) => dispatcher.destroy()))
  }

  #currentPool(): Pool {
    const now = this.#clock.now()
    if (now - this.#poolMadeAt >= this.#poolLife) {
      this.#retire(this.#pool)
      this.#pool = new undici.Pool(this.#origin, this.#options)
      this.#poolMadeAt = now
    }
    return this.#pool
  }

  async #retire(dispatcher: Dispatcher): Promise<void> {
    this.#retired.add(dispatcher)
    await Promise.allSettled([dispatcher.close()])
    this.#retired.delete(dispatcher)
  }
}

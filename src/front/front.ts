import { once } from 'node:events'
import type { Server as HttpServer } from 'node:http'
import { createServer, type Server } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import type { Server as TlsServer } from 'node:tls'
import type { FastifyInstance } from 'fastify'
import { boundText } from '../config/address.js'
import type { Config } from '../config/schema.js'
import { admitRaw, admitSocket } from '../lane/admit.js'
import { Batch } from '../lane/batch.js'
import { Connections } from '../lane/connections.js'
import type { Lane } from '../lane/lane.js'
import { OtherHits } from '../lane/prepared.js'
import { acceptRaw } from '../lane/raw-socket.js'
import { Recogniser } from '../lane/recognise.js'
import { Shortcuts } from '../lane/shortcuts.js'
import type { Rules } from '../policy/rules.js'
import { AccessLog } from '../proxy/access-log.js'
import type { Context } from '../proxy/context.js'
import type { Call } from './call.js'
import { Handler } from './handler.js'
import { createHttpServer } from './http-server.js'
import { createTlsServer } from './tls-server.js'

const MAX_CONNECTIONS = 50_000
/** Descriptors kept from visitors, beyond those for the origin: logs, the disk store, Redis, the admin listener. */
const SPARE_DESCRIPTORS = 64
const BACKLOG = 8192
/** While draining, how often idle connections are closed. A request that is on its way gets this long to arrive. */
const DRAIN_STEP_MS = 100

function descriptorLimit(): number {
  const report = process.report.getReport() as { userLimits?: { open_files?: { soft: number | string } } }
  return Number(report.userLimits?.open_files?.soft) || Infinity
}

/** Read before any socket is open, since the report looks up the name of each. */
const DESCRIPTORS = descriptorLimit()

/** The visitors' listener: TLS, the lane, and the HTTP/1 and HTTP/2 servers behind it. */
export class Front implements Lane {
  readonly http: HttpServer
  readonly #app: FastifyInstance
  readonly #handler = new Handler(this)
  readonly connections: Connections
  readonly #server: Server
  readonly otherHits = new OtherHits()
  readonly shortcuts: Shortcuts
  readonly batch: Batch
  recogniser: Recogniser
  accessLog: AccessLog | undefined
  draining = false
  expectsOneShots = false

  constructor(readonly context: Context) {
    const { config, clock, rules } = context
    const spare = Math.min(DESCRIPTORS / 2, config.origin.maxConcurrent * 2 + SPARE_DESCRIPTORS)
    const maxConnections = Math.min(MAX_CONNECTIONS, Math.floor(DESCRIPTORS - spare))
    this.connections = new Connections(clock, maxConnections)
    const handle = (call: Call) => this.#handler.handle(call)
    this.#app = createHttpServer(context, handle)
    this.http = this.#app.server
    this.batch = new Batch(clock, this.connections)
    this.shortcuts = new Shortcuts(context)
    this.recogniser = new Recogniser(rules)
    this.accessLog = this.#openAccessLog(config)
    this.#server = config.tls
      ? createTlsServer(config, this.connections, {
          http1: (socket) => admitSocket(this, socket),
          http2: handle,
        })
      : createServer({ allowHalfOpen: true, noDelay: true }, (socket) => admitSocket(this, socket))
  }

  /** Resolves with the URL that it listens on. */
  async listen(): Promise<string> {
    const { listen, tls } = this.context.config
    await this.#app.ready()
    await once(this.#server.listen({ ...listen, backlog: BACKLOG }), 'listening')
    this.#server.on('error', (err) => this.context.log.error({ err }, 'cannot accept a connection'))
    if (!tls) acceptRaw(this.#server, (accepted) => admitRaw(this, accepted))
    // Node starts the timer behind headersTimeout on this event.
    this.http.emit('listening')
    return `${tls ? 'https' : 'http'}://${boundText(this.#server)}`
  }

  /** Takes up new rules and a new certificate, and reopens the access log for log rotation. */
  reload(config: Config, rules: Rules): void {
    const retired = this.accessLog
    this.accessLog = this.#openAccessLog(config)
    retired?.close()
    this.recogniser = new Recogniser(rules)
    if (config.tls) (this.#server as TlsServer).setSecureContext(config.tls)
  }

  /** Stops listening, and gives the requests in hand up to `patience` milliseconds. */
  async close(patience: number): Promise<void> {
    this.draining = true
    this.#server.close()
    this.connections.drain()
    for (let waited = 0; this.connections.size > 0 && waited < patience; waited += DRAIN_STEP_MS) {
      await pause(DRAIN_STEP_MS)
      this.#handler.endEndless()
      this.connections.closeIdle()
    }
    this.connections.destroy()
    this.http.close()
    this.accessLog?.close()
  }

  #openAccessLog({ log }: Config): AccessLog | undefined {
    return log.access ? new AccessLog(this.context, log.access) : undefined
  }
}

import { once } from 'node:events'
import type { Server as HttpServer } from 'node:http'
import { type AddressInfo, createServer, type Server as NetServer } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import type { Logger } from 'pino'
import type { KeyPair } from '../acme/certificate.js'
import { type Answer, errorAnswer, type Refusal } from '../cache/answer.js'
import type { Site } from '../cache/site.js'
import { boundText, type Listener, listenOptions } from '../config/address.js'
import type { Config } from '../config/schema.js'
import { mostConcurrent } from '../config/shares.js'
import { sitesOf } from '../config/sites.js'
import type { WallClock } from '../herd/clock.js'
import { rawSocketTrouble } from '../internals-probe.js'
import { acceptRaw, startHeadTimeouts } from '../node-internals.js'
import { AccessLog } from './access-log.js'
import { admitRaw, admitSocket } from './admit.js'
import { Batch, block } from './batch.js'
import type { Call } from './call.js'
import { Certificates, type Issued } from './certificates.js'
import { Connections } from './connections.js'
import { DESCRIPTORS } from './descriptor-limit.js'
import { Handler } from './handler.js'
import { Hosts } from './hosts.js'
import { createHttpServer } from './http-server.js'
import { Http2Connection } from './http2-connection.js'
import type { Lane } from './lane.js'
import { hasBothSchemes } from './own-answers.js'
import { OtherHits } from './prepared.js'
import { Recogniser } from './recognise.js'
import { createTlsServer, type TlsServer } from './tls-server.js'

const MAX_CONNECTIONS = 50_000
/** Descriptors kept from visitors, beyond those for the origin: logs, the disk store, Redis, the admin listener. */
const SPARE_DESCRIPTORS = 64
const BACKLOG = 8192
/** While draining, how often idle connections are closed. A request that is on its way gets this long to arrive. */
const DRAIN_STEP_MS = 100

/** The process that a server runs in. */
export interface Hosting {
  /** Whether nothing but Herdgate runs in it. */
  ownsProcess?: boolean
  /** For TLS session tickets, where other processes share the listeners. */
  ticketSecret?: string
}

/** The visitors' listeners: TLS, the lane, and the HTTP/1 and HTTP/2 servers behind it. It needs sites to `serve`. */
export class Server implements Lane {
  readonly http: HttpServer
  readonly #app: FastifyInstance
  readonly #handler = new Handler(this)
  readonly connections: Connections
  readonly #listeners: NetServer[] = []
  readonly #tls: TlsServer | undefined
  readonly certificates = new Certificates()
  readonly otherHits = new OtherHits()
  readonly batch: Batch
  #defaultCertificate: KeyPair | undefined
  hosts!: Hosts
  recogniser!: Recogniser
  securePort: number | undefined
  accessLog: AccessLog | undefined
  draining = false
  expectsOneShots = false
  /** Requests that reached no site. */
  refused = 0

  constructor(
    public config: Config,
    readonly clock: WallClock,
    readonly log: Logger,
    { ownsProcess, ticketSecret }: Hosting = {},
  ) {
    const toOrigins = sitesOf(config).all.reduce((sum, site) => sum + mostConcurrent(site) * 2, 0)
    const spare = Math.min(DESCRIPTORS / 2, toOrigins + SPARE_DESCRIPTORS)
    const maxConnections = Math.min(MAX_CONNECTIONS, Math.floor(DESCRIPTORS - spare))
    this.connections = new Connections(
      clock,
      maxConnections,
      (address) => this.hosts.rules.cdnAt(address)?.idleSeconds,
    )
    const handle = (call: Call) => this.#handler.handle(call)
    this.#app = createHttpServer(this, handle)
    this.http = this.#app.server
    this.batch = new Batch(clock, ownsProcess ? block : undefined)
    this.accessLog = this.#openAccessLog(config)
    if (config.listen.some(({ secure }) => secure))
      this.#tls = createTlsServer(this, ticketSecret, {
        http1: (socket, peer) => admitSocket(this, socket, peer),
        http2: (socket, peer) => this.connections.add(new Http2Connection(this, socket, peer, handle)),
      })
  }

  /** Takes up the sites, their rules and their certificates as they are now. */
  serve(sites: readonly Site[]): void {
    const pairOf = ({ config }: Site) => this.certificates.pairOf(config)
    const hasBoth = hasBothSchemes(this.config.listen)
    this.hosts = new Hosts(sites, (site) => hasBoth && pairOf(site) !== undefined)
    this.recogniser = new Recogniser(this.hosts)
    const pair = sites.map(pairOf).find(Boolean)
    if (pair && pair.cert !== this.#defaultCertificate?.cert) this.#tls?.setDefault(pair)
    this.#defaultCertificate = pair
  }

  useIssued(issued: Issued): void {
    this.certificates.issued = issued
    this.serve(this.hosts.all.map(({ site }) => site))
  }

  refuse(method: string, fault: Refusal): Answer {
    this.refused++
    return errorAnswer(method, fault, '', this.clock)
  }

  /** Resolves with the URLs that it listens on. */
  async listen(): Promise<string[]> {
    const { listen } = this.config
    await this.#app.ready()
    const trouble = listen.every(({ secure }) => secure) ? undefined : await rawSocketTrouble()
    if (trouble)
      this.log.warn(
        { cause: trouble },
        `Node ${process.version} does not allow the fast socket path: falling back to the public one, on which hits cost more CPU`,
      )
    startHeadTimeouts(this.http)
    const urls: string[] = []
    for (const listener of listen) urls.push(await this.#listenOn(listener, !trouble))
    return urls
  }

  async #listenOn(listener: Listener, mayAcceptRaw: boolean): Promise<string> {
    const tls = listener.secure ? this.#tls : undefined
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
      tls ? tls.accept(socket) : admitSocket(this, socket),
    )
    this.#listeners.push(server)
    await once(
      server.listen({ ...listenOptions(listener, this.config.listen), backlog: BACKLOG }),
      'listening',
    )
    server.on('error', (err) => this.log.error({ err }, 'cannot accept a connection'))
    if (tls) this.securePort ??= (server.address() as AddressInfo).port
    else if (mayAcceptRaw) acceptRaw(server, (accepted) => admitRaw(this, accepted))
    return `${tls ? 'https' : 'http'}://${boundText(server)}`
  }

  /** Reopens the access log, for log rotation too. */
  reload(config: Config): void {
    const retired = this.accessLog
    this.accessLog = this.#openAccessLog(config)
    retired?.close()
    this.config = config
  }

  /** Stops listening, and gives the requests in hand up to `patience` milliseconds. */
  async close(patience: number): Promise<void> {
    this.draining = true
    for (const listener of this.#listeners) listener.close()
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
    return log.access ? new AccessLog(this, log.access) : undefined
  }
}

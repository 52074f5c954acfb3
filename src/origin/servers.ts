import { isIP, type Socket } from 'node:net'
import { buildConnector, Pool } from 'undici'
import type { Config } from '../config/schema.js'
import { backoffDelay } from '../herd/backoff.js'
import { skipContinue } from './continue.js'

const MAX_RESPONSE_HEAD_BYTES = 64 * 1024
const CONNECT_TIMEOUT_MS = 5000
/** Gateway errors in a row that mean a server's PHP is gone, rather than that one page is broken. */
const STRIKES = 3
const MAX_REST_MS = 2000

/** One origin server: its connections and whether it is worth trying. */
export class Server {
  readonly pool: Pool
  /** Errors on connections that had already carried an answer (rule 17). */
  readonly droppedKeepAlives = new WeakSet<Error>()
  /** True while undici handles a reset, which it takes for the end of a body that has no length. */
  resetting = false
  active = 0
  restingUntil = 0
  #strikes = 0
  #rests = 0

  constructor(
    readonly url: string,
    { ca, servername, timeout }: Config['origin'],
  ) {
    const socketPath = url.startsWith('unix:') ? url.slice(5) : undefined
    const { hostname, origin } = new URL(socketPath ? 'http://localhost' : url)
    // Left to itself undici checks the certificate against Host, which a visitor chooses.
    const name = servername ?? (isIP(hostname.replace(/[[\]]/g, '')) ? undefined : hostname)
    const connect = buildConnector({
      socketPath,
      ca,
      allowH2: false,
      timeout: Math.min(timeout, CONNECT_TIMEOUT_MS),
    })
    this.pool = new Pool(origin, {
      maxHeaderSize: MAX_RESPONSE_HEAD_BYTES,
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (options, callback) =>
        connect({ ...options, host: undefined, servername: name }, (...outcome) => {
          const [, socket] = outcome
          if (socket) this.#watch(socket)
          callback(...outcome)
        }),
    })
  }

  get up(): boolean {
    return this.#rests === 0
  }

  #watch(socket: Socket): void {
    skipContinue(socket)
    socket.prependListener('error', (error) => {
      if (socket.bytesRead > 0) this.droppedKeepAlives.add(error)
      this.resetting = true
      process.nextTick(() => {
        this.resetting = false
      })
    })
  }

  answered(status: number, now: number): void {
    if (status < 502 || status > 504) {
      this.#strikes = 0
      this.#rests = 0
      this.restingUntil = 0
    } else if (++this.#strikes >= STRIKES) this.failed(now)
  }

  failed(now: number): void {
    if (now >= this.restingUntil) this.restingUntil = now + backoffDelay(this.#rests++, MAX_REST_MS)
  }
}

/** Spreads requests over the servers: the least busy, in turn, of those that are not resting. */
export class Servers {
  readonly all: Server[]
  #turn = 0

  constructor(settings: Config['origin']) {
    this.all = settings.url.map((url) => new Server(url, settings))
  }

  pick(now: number, except: readonly Server[]): Server | undefined {
    // A server that failed gets one request at a time until it answers.
    const load = (server: Server) =>
      server.up ? server.active : now >= server.restingUntil && server.active === 0 ? -1 : 1e9 + server.active
    let best: Server | undefined
    this.#turn++
    for (let step = 0; step < this.all.length; step++) {
      const server = this.all[(this.#turn + step) % this.all.length] as Server
      if (!except.includes(server) && (!best || load(server) < load(best))) best = server
    }
    return best
  }

  /** Lets requests in hand finish. */
  async close(): Promise<void> {
    await Promise.allSettled(this.all.map(({ pool }) => pool.close()))
  }

  async destroy(): Promise<void> {
    await Promise.allSettled(this.all.map(({ pool }) => pool.destroy()))
  }
}

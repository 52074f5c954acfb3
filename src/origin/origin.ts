import type { Logger } from 'pino'
import { isFastCgi } from '../config/origin-url.js'
import type { Config } from '../config/schema.js'
import { DocumentRoot } from '../files/document-root.js'
import { isLocal } from '../files/route.js'
import type { WallClock } from '../herd/clock.js'
import type { Slots } from '../herd/slots.js'
import { isFailure } from '../http/status.js'
import type { Meter, Metered } from '../monitor/meter.js'
import type { Purpose } from '../monitor/purpose.js'
import { Exchange, type ExchangeEnvironment, type OriginRequest, type Reply } from './exchange.js'
import { FastCgiTransport } from './fastcgi/transport.js'
import { replyFromRoot } from './from-root.js'
import { HttpTransport } from './http-transport.js'
import { Server, Servers } from './servers.js'
import type { Transport } from './transport.js'

type Settings = Config['origin']

export type OpenTransport = (url: string, settings: Settings, clock: WallClock, log?: Logger) => Transport

interface OriginParts {
  slots: Slots
  /** It must be `slots` too. */
  meter?: Meter
  clock: WallClock
  log?: Logger
  onOutcome?: ExchangeEnvironment['onOutcome']
  openTransport?: OpenTransport
}

/** The origin's servers, behind the governor. */
export class Origin {
  readonly #environment: ExchangeEnvironment
  readonly #serversFor: (settings: Settings) => Servers
  readonly #meter: Meter | undefined
  #root: DocumentRoot | undefined

  constructor(
    settings: Settings,
    { slots, meter, clock, log, onOutcome = () => {}, openTransport = openByScheme }: OriginParts,
  ) {
    this.#serversFor = (next) =>
      new Servers(next.url.map((url) => new Server(url, openTransport(url, next, clock, log))))
    const servers = this.#serversFor(settings)
    this.#environment = { servers, slots, clock, log, timeout: settings.timeout, onOutcome }
    this.#meter = meter
    this.#root = rootOf(settings, clock)
  }

  /** Set if the origin is PHP-FPM. */
  get root(): DocumentRoot | undefined {
    return this.#root
  }

  get servers(): { url: string; up: boolean }[] {
    return this.#environment.servers.all.map(({ url, up }) => ({ url, up }))
  }

  /** Never rejects. */
  send(request: OriginRequest, purpose?: Purpose): Promise<Reply> {
    const { clock } = this.#environment
    const route = this.#root?.find(request.target).route
    if (route && isLocal(route)) return replyFromRoot(route, request, clock)
    // A missing image is PHP's work like any page.
    if (route) request.urgency.isFile = false
    const metered = purpose && this.#meter?.follow(request.urgency, purpose)
    const reply =
      route?.kind === 'unavailable'
        ? replyFromRoot(route, request, clock)
        : new Exchange(this.#environment, request, route).reply
    if (metered) reply.then((settled) => this.#tell(metered, settled))
    return reply
  }

  #tell(metered: Metered, reply: Reply): void {
    if (reply.kind === 'response') {
      const { status, body, silentFor } = reply
      metered.silentFor = () => (body.state === 'arriving' ? silentFor() : 0)
      this.#meter?.answered(metered, status, isFailure(status) ? 'origin-error' : undefined)
    } else if (reply.kind === 'upgrade') this.#meter?.answered(metered, 101, undefined)
    // One that has `retryIn` was never sent.
    else if (reply.failure.retryIn === undefined)
      this.#meter?.answered(metered, reply.failure.status, reply.failure.reason)
  }

  /** Even with the same settings it opens new connections, so a reload follows a name that has moved. */
  reconfigure(settings: Settings): void {
    const retired = this.#environment.servers
    // In place, so that queued requests go to the new servers.
    Object.assign(this.#environment, { servers: this.#serversFor(settings), timeout: settings.timeout })
    this.#root = rootOf(settings, this.#environment.clock)
    this.#closeGently(retired)
  }

  /** Closes its connections once the requests in hand have had time to finish. */
  retire(): void {
    setTimeout(() => this.#closeGently(this.#environment.servers), this.#environment.timeout * 2).unref()
  }

  #closeGently({ all }: Servers): void {
    for (const { transport } of all) transport.close()
  }

  async close(): Promise<void> {
    await Promise.all(this.#environment.servers.all.map(({ transport }) => transport.destroy()))
  }
}

const openByScheme: OpenTransport = (url, settings, clock, log) =>
  isFastCgi(url)
    ? new FastCgiTransport(url, settings.timeout, clock, log)
    : new HttpTransport(url, settings, clock)

const rootOf = ({ root, allowLinksTo }: Settings, clock: WallClock) =>
  root === undefined ? undefined : new DocumentRoot({ root, allowLinksTo }, clock)

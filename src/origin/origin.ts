import { isDeepStrictEqual } from 'node:util'
import type { Config } from '../config/schema.js'
import type { Clock } from '../herd/clock.js'
import type { Slots } from '../herd/governor.js'
import { Exchange, type Link, type OriginRequest, type Reply } from './exchange.js'
import { Servers } from './servers.js'

/** The origin's servers, behind the governor. */
export class Origin {
  #settings: Config['origin']
  #link: Link

  constructor(
    settings: Config['origin'],
    slots: Slots,
    clock: Clock,
    onOutcome: Link['onOutcome'] = () => {},
  ) {
    this.#settings = settings
    this.#link = { servers: new Servers(settings), slots, clock, timeout: settings.timeout, onOutcome }
  }

  get servers(): { url: string; up: boolean }[] {
    return this.#link.servers.all.map(({ url, up }) => ({ url, up }))
  }

  /** Never rejects. */
  send(request: OriginRequest): Promise<Reply> {
    return new Exchange(this.#link, request).reply
  }

  reconfigure(settings: Config['origin']): void {
    if (isDeepStrictEqual(settings, this.#settings)) return
    const retired = this.#link.servers
    this.#settings = settings
    // In place, so that queued requests go to the new servers.
    Object.assign(this.#link, { servers: new Servers(settings), timeout: settings.timeout })
    retired.close()
  }

  close(): Promise<void> {
    return this.#link.servers.destroy()
  }
}

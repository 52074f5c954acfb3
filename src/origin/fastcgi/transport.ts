import type { Logger } from 'pino'
import type { Clock } from '../../herd/clock.js'
import { endOfTurn } from '../../herd/end-of-turn.js'
import { ShortSet } from '../../herd/short-set.js'
import { field } from '../../http/fields.js'
import { Spool } from '../../http/spool.js'
import { withoutValues } from '../../policy/target.js'
import { socketAddressOf } from '../socket-address.js'
import type { Transport, TransportHandler, TransportRequest } from '../transport.js'
import { type CallOwner, FastCgiCall } from './call.js'
import { type ConnectionOwner, FastCgiConnection } from './connection.js'
import { Dialer } from './dial.js'
import { paramsFor } from './params.js'
import { requestHead } from './records.js'
import { ServerTraits } from './server-traits.js'

function bodyLengthOf({ body, headers }: TransportRequest): number | undefined {
  if (Buffer.isBuffer(body) || body instanceof Spool) return body.length
  const stated = field(headers, 'content-length')
  return stated === undefined ? undefined : Number(stated)
}

function headFor(request: TransportRequest): string {
  if (!request.script) throw new Error('the request names no script')
  return requestHead(paramsFor(request, request.script, bodyLengthOf(request)))
}

/** FastCGI to one PHP-FPM pool, over TCP or a Unix socket. */
export class FastCgiTransport implements Transport, CallOwner, ConnectionOwner {
  readonly dialer: Dialer
  readonly traits = new ServerTraits()
  readonly #open = new ShortSet<FastCgiConnection>()
  /** Each holds a worker, so none outlasts this turn of the event loop. */
  readonly #idle = new ShortSet<FastCgiConnection>()

  constructor(
    url: string,
    readonly timeout: number,
    readonly clock: Clock,
    private readonly log: Logger | undefined,
  ) {
    this.dialer = new Dialer(socketAddressOf(url), log)
  }

  send(request: TransportRequest, handler: TransportHandler): void {
    let call: FastCgiCall
    try {
      call = new FastCgiCall(this, request, headFor(request), handler)
    } catch (error) {
      handler.onFault('invalid', error as Error)
      return
    }
    // A worker can exit between two requests, and an order must not fail for that.
    const mayReuse = request.replayable && !request.body
    const idle = mayReuse ? this.#idle.pop() : undefined
    if (idle) idle.reuse(call)
    else this.#open.add(new FastCgiConnection(this, call))
  }

  onIdle(connection: FastCgiConnection): void {
    this.#idle.add(connection)
    endOfTurn().then(this.#closeIdle)
  }

  readonly #closeIdle = (): void => {
    while (this.#idle.size > 0) this.#idle.pop()?.close()
  }

  onClosed(connection: FastCgiConnection): void {
    this.#open.delete(connection)
    this.#idle.delete(connection)
  }

  onStderr(stderr: string, { target, script }: TransportRequest): void {
    this.log?.warn({ target: withoutValues(target), script: script?.name, stderr }, 'PHP wrote to stderr')
  }

  async close(): Promise<void> {
    await Promise.all(this.#open.all().map(({ closed }) => closed))
  }

  async destroy(): Promise<void> {
    for (const connection of this.#open.all()) connection.fail('broken', new Error('Herdgate is closing'))
  }
}

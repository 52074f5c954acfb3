import { openLogStream } from '../logger.js'
import { visitorAddress } from '../policy/forwarding.js'
import type { Ask } from '../policy/request.js'
import { withoutValues } from '../policy/target.js'
import type { Note } from './answer.js'
import type { Context } from './context.js'

/** A JSON line for each request. It holds no cookie, credential or parameter value. */
export class AccessLog {
  readonly #context: Context
  readonly #stream: ReturnType<typeof openLogStream>
  readonly #isFile: boolean

  constructor(context: Context, destination: true | string) {
    this.#context = context
    this.#isFile = destination !== true
    this.#stream = openLogStream(destination === true ? undefined : destination, (err) =>
      context.log.error({ err }, 'cannot write the access log'),
    )
  }

  write(
    ask: Ask,
    status: number,
    bytes: number | undefined,
    { outcome, detail }: Note,
    askedAt: number,
  ): void {
    const { clock, rules } = this.#context
    const time = clock.now()
    const { head, host } = ask
    const line = {
      time,
      msg: 'request',
      address: visitorAddress(rules, head),
      method: head.method,
      host,
      path: withoutValues(head.target),
      status,
      bytes,
      outcome,
      detail,
      ms: time - askedAt,
    }
    this.#stream.write(`${JSON.stringify(line)}\n`)
  }

  close(): void {
    if (this.#isFile) this.#stream.end()
    else this.#stream.flush()
  }
}

import { Priority } from '../herd/governor.js'
import { readWhole } from '../origin/read-whole.js'
import { field } from '../policy/fields.js'
import { sharedHeaders } from '../policy/forwarding.js'
import { classifyUrl, DESKTOP } from '../policy/request.js'
import type { Context } from './context.js'

export interface Download {
  status: number
  location?: string
  body: Buffer
}

/** Asks the origin, never the store, for a small document. */
export async function download(
  { rules, origin, config, clock }: Context,
  url: string,
  maxBytes: number,
): Promise<Download> {
  const ask = classifyUrl(rules, url, DESKTOP)
  if (!ask) throw new Error('not an http(s) URL')
  const urgency = { priority: Priority.warm }
  const reply = await origin.send({
    method: 'GET',
    target: ask.target,
    headers: sharedHeaders(ask),
    replayable: true,
    urgency,
  })
  if (reply.kind !== 'response')
    throw new Error(reply.kind === 'failed' ? reply.failure.reason : 'origin-broke')
  const { bytes, ending } = await readWhole(reply.body, maxBytes, config.origin.timeout, clock)
  if (ending !== 'whole') throw new Error(ending === 'cut' ? 'origin-broke' : `larger than ${maxBytes} bytes`)
  return { status: reply.status, location: field(reply.headers, 'location'), body: bytes }
}

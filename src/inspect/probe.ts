import { Writable } from 'node:stream'
import type { Config } from '../config/schema.js'
import { systemClock } from '../herd/clock.js'
import { Governor, Priority } from '../herd/governor.js'
import type { Body } from '../origin/body.js'
import { Origin } from '../origin/origin.js'
import { sharedHeaders } from '../policy/forwarding.js'
import { isEventStream, type ResponseHead } from '../policy/lifetime.js'
import type { Ask } from '../policy/request.js'

export interface Answer extends ResponseHead {
  /** Up to the limit that was given. */
  body: Buffer
  tooLarge: boolean
  /** From sending the request to the end of the body. */
  buildMs: number
}

export type Probe = { answer: Answer; trouble?: undefined } | { answer?: undefined; trouble: string }

/** A body that trickles on for ever is given up on after `patience` milliseconds. */
function read(body: Body, maxBytes: number, patience: number) {
  const chunks: Buffer[] = []
  const reader = body.reader()
  return new Promise<{ chunks: Buffer[]; ending: 'whole' | 'too-large' | 'cut' }>((resolve) => {
    const end = (ending: 'whole' | 'too-large' | 'cut') => {
      clearTimeout(timer)
      sink.destroy()
      resolve({ chunks, ending })
    }
    const timer = setTimeout(end, patience, 'cut')
    let size = 0
    const sink = new Writable({
      write(chunk: Buffer, _, done) {
        chunks.push(chunk)
        size += chunk.length
        if (size > maxBytes) end('too-large')
        done()
      },
    })
    sink.on('error', () => {}).on('finish', () => end('whole'))
    reader?.pipe(sink, () => end('cut'))
    body.release()
  })
}

/** Makes the fetch that the proxy would make for a request that may share. It is sent once. */
export async function probe(settings: Config['origin'], ask: Ask, maxBytes: number): Promise<Probe> {
  const slots = new Governor({ maxConcurrent: 1, maxQueue: 1, maxWait: settings.timeout }, systemClock)
  const origin = new Origin(settings, slots, systemClock)
  try {
    const reply = await origin.send({
      method: 'GET',
      target: ask.target,
      headers: sharedHeaders(ask),
      replayable: false,
      urgency: { priority: Priority.miss },
    })
    if (reply.kind === 'upgrade') return { trouble: 'origin-broke' }
    if (reply.kind === 'failed')
      return { trouble: [reply.failure.reason, reply.error?.message].filter(Boolean).join(': ') }
    const { status, headers, receivedAt, delay } = reply
    const { chunks, ending } = isEventStream(headers)
      ? { chunks: [], ending: 'whole' }
      : await read(reply.body, maxBytes, settings.timeout)
    if (ending === 'cut') return { trouble: 'origin-broke: the body was cut short, or never ended' }
    const buildMs = delay + systemClock.now() - receivedAt
    const body = Buffer.concat(chunks)
    return { answer: { status, headers, receivedAt, delay, body, tooLarge: ending === 'too-large', buildMs } }
  } finally {
    await origin.close()
  }
}

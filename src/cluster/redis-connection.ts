import { isIP } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import { Redis } from 'ioredis'
import { scripts } from './redis-scripts.js'

/** Redis says nothing while a large page is on its way to it, so that silence counts for less. */
const SENDING_DISCOUNT = 15

/** Node sends no server name unless it is given one. RFC 6066 §3 allows neither an address nor a closing dot. */
export function tlsOptions(url: string, ca: string | undefined): ConnectionOptions {
  const host = new URL(url).hostname.replace(/^\[|[\].]$/g, '').toLowerCase()
  return isIP(host) ? { ca } : { ca, servername: host }
}

/** One connection to Redis, and how long it has kept somebody waiting. It never holds the process open. */
export class RedisConnection {
  readonly client: Redis
  /** Commands that have no answer yet. */
  pending = 0
  #silentMs = 0

  constructor(url: string, ca: string | undefined, onBreak: (error: Error) => void) {
    this.client = new Redis(url, {
      lazyConnect: true,
      // The link decides when to give up and when to try again.
      connectTimeout: 0,
      disconnectTimeout: 0,
      retryStrategy: null,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      scripts,
      ...(new URL(url).protocol === 'rediss:' ? { tls: tlsOptions(url, ca) } : {}),
    })
      .on('connect', () => this.client.stream.unref().on('data', () => this.resetSilence()))
      .on('error', onBreak)
      .on('close', () => onBreak(new Error('the connection was closed')))
    // ioredis hears only a socket's first error. A failed TLS handshake can give a second, which would end the process.
    for (const event of ['error', 'close'])
      this.client.once(event, () => this.client.stream?.on('error', () => {}))
  }

  resetSilence(): void {
    this.#silentMs = 0
  }

  /** Notes that `ms` more have been spent waiting, and returns the total since Redis was last heard. */
  addSilence(ms: number): number {
    this.#silentMs += this.client.stream?.writableLength > 0 ? ms / SENDING_DISCOUNT : ms
    return this.#silentMs
  }
}

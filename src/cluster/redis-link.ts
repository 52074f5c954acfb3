import { Redis, type RedisOptions } from 'ioredis'
import { FORMAT_VERSION } from '../store/envelope.js'
import { scripts } from './redis-scripts.js'

export interface RedisSettings {
  /** A redis:// or rediss:// URL. */
  redis: string
  prefix: string
  /** PEM text. */
  ca?: string
}

/** With the pings that go out while somebody waits, this keeps any delay under half a second. */
const COMMAND_TIMEOUT_MS = 350
const CONNECT_TIMEOUT_MS = 1500
export const RECONNECT_MS = 250

type Argument = string | number | Buffer
type ScriptName = keyof typeof scripts
export type Topic = 'wake' | 'purge' | 'machines'

/** Two connections to Redis, one for commands and one for news. Commands fail at once rather than queue. */
export class RedisLink {
  readonly commands: Redis
  readonly #news: Redis
  readonly #prefix: string
  readonly #listeners = new Map<string, (message: string) => void>()

  constructor({ redis, prefix, ca }: RedisSettings, onLost: (error?: Error) => void) {
    this.#prefix = `${prefix}v${FORMAT_VERSION}:`
    const options = {
      lazyConnect: true,
      commandTimeout: COMMAND_TIMEOUT_MS,
      connectTimeout: CONNECT_TIMEOUT_MS,
      disconnectTimeout: RECONNECT_MS,
      retryStrategy: () => RECONNECT_MS,
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      scripts,
      ...(ca && redis.startsWith('rediss:') ? { tls: { ca } } : {}),
    } satisfies RedisOptions
    this.commands = new Redis(redis, options)
    this.#news = new Redis(redis, options)
    this.#news.on('message', (channel: string, message: string) => this.#listeners.get(channel)?.(message))
    for (const client of this.#both) client.on('error', onLost).on('close', () => onLost())
  }

  get #both(): Redis[] {
    return [this.commands, this.#news]
  }

  get isOpen(): boolean {
    return this.#both.every((client) => client.status === 'ready')
  }

  name(key: string): string {
    return this.#prefix + key
  }

  /** Resolves after the first try. If that failed, it keeps trying. */
  async connect(): Promise<void> {
    await Promise.allSettled(this.#both.map((client) => client.connect()))
  }

  on(topic: Topic, listener: (message: string) => void): void {
    this.#listeners.set(this.name(topic), listener)
  }

  async subscribe(): Promise<void> {
    await this.#news.subscribe(...this.#listeners.keys())
  }

  async ping(): Promise<void> {
    await Promise.all(this.#both.map((client) => client.ping()))
  }

  /** Text in the reply comes as bytes. */
  run<Reply>(script: ScriptName, ...args: Argument[]): Promise<Reply> {
    const defined = this.commands as unknown as Record<
      `${ScriptName}Buffer`,
      (...args: Argument[]) => Promise<Reply>
    >
    return defined[`${script}Buffer`](...args)
  }

  /** A connection that has gone silent may never say so. */
  reconnect(): void {
    for (const client of this.#both) if (client.status === 'ready') client.disconnect(true)
  }

  close(): void {
    for (const client of this.#both) client.disconnect()
  }
}

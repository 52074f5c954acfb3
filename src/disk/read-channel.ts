import type { Socket } from 'node:net'
import { readInto } from '../node-internals.js'
import type { Wanted } from './calls.js'
import type { OnReply } from './read-queue.js'
import { type Found, REPLY_BYTES, ReplyReader } from './replies.js'

interface Batch {
  left: number
  onReply: OnReply
  resolve(): void
  reject(cause: unknown): void
}

/** The two sockets that reads take to one process and back. Node's own channel would cost several times as much. */
export class ReadChannel {
  readonly #requests: Socket
  readonly #replies: Socket
  #batch: Batch | undefined
  #closedBy: { cause: unknown } | undefined

  constructor(requests: Socket, replies: Socket) {
    const reader = new ReplyReader((found) => this.#reply(found))
    const buffer = Buffer.allocUnsafeSlow(REPLY_BYTES)
    this.#requests = requests
    this.#replies = readInto(replies, buffer, (bytes, length) => reader.take(bytes, length))
    // They break only as the process ends, which its owner hears of.
    for (const socket of [this.#requests, this.#replies]) socket.on('error', () => {})
  }

  /** Resolves after the last reply. Calls must not overlap. */
  read(wanted: Wanted[], onReply: OnReply): Promise<void> {
    if (this.#closedBy) return Promise.reject(this.#closedBy.cause)
    return new Promise((resolve, reject) => {
      this.#batch = { left: wanted.length, onReply, resolve, reject }
      this.#requests.write(`${JSON.stringify(wanted)}\n`)
    })
  }

  close(cause: unknown): void {
    this.#closedBy = { cause }
    this.#requests.destroy()
    this.#replies.destroy()
    this.#batch?.reject(cause)
    this.#batch = undefined
  }

  #reply(found: Found | undefined): void {
    const batch = this.#batch
    batch?.onReply(found)
    if (!batch || --batch.left > 0) return
    this.#batch = undefined
    batch.resolve()
  }
}

import type { Socket } from 'node:net'
import { FrameSplitter, frameOf } from '../cluster/frames.js'
import { LoanTerm } from '../herd/loan-term.js'
import { readInto } from '../node-internals.js'
import type { Wanted } from './calls.js'
import type { OnReply } from './read-queue.js'
import { Found, REPLY_BYTES } from './replies.js'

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
    let term: LoanTerm
    const frames = new FrameSplitter((bytes, start, end) =>
      this.#reply(end > start ? new Found(bytes, start, end, term) : undefined),
    )
    const buffer = Buffer.allocUnsafeSlow(REPLY_BYTES)
    this.#requests = requests
    this.#replies = readInto(replies, buffer, (bytes, length) => {
      term = new LoanTerm()
      frames.take(bytes, length)
      term.end()
    })
    // They break only as the process ends, which its owner hears of.
    for (const socket of [this.#requests, this.#replies]) socket.on('error', () => {})
  }

  /** Resolves after the last reply. Calls must not overlap. */
  read(wanted: Wanted[], onReply: OnReply): Promise<void> {
    if (this.#closedBy) return Promise.reject(this.#closedBy.cause)
    return new Promise((resolve, reject) => {
      this.#batch = { left: wanted.length, onReply, resolve, reject }
      this.#requests.write(frameOf(JSON.stringify(wanted)))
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

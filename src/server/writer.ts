import type { Socket } from 'node:net'
import { writeNow } from '../node-internals.js'
import { ownCopy } from '../store/rendition.js'
import { after, type Parts } from './prepared.js'
import type { Wire } from './wire.js'

/** TLS never finishes a write at once. Counting one this small until it does would cost a second write. */
const MAX_UNCOUNTED_BYTES = 64 * 1024

/** Writes whole answers: straight to the kernel where it can, and otherwise through the socket's stream. */
export class Writer {
  readonly #socket: Socket
  readonly #secure: boolean
  readonly #descriptor: number | undefined

  /** Without a `descriptor`, everything goes through the stream. */
  constructor(socket: Socket, secure: boolean, descriptor?: number) {
    this.#socket = socket
    this.#secure = secure
    this.#descriptor = descriptor
  }

  /** False if its memory must be counted until the socket has drained. */
  parts(parts: Parts): boolean {
    const { head, body } = parts
    return this.#queue(after(parts, this.#attempt(body.length > 0 ? [head, body] : head)))
  }

  /** A wire's head is overwritten each second, so it is copied unless the write takes it at once. */
  wire({ bytes, body }: Wire): boolean {
    const sent = this.#writeAtOnce(bytes)
    if (sent === bytes.length) return !this.#secure || sent <= MAX_UNCOUNTED_BYTES
    return this.#queue(
      after({ head: Buffer.from(bytes.subarray(0, bytes.length - body.length)), body }, sent),
    )
  }

  /** For bytes that are about to be overwritten. Returns how many of them wait in a copy. */
  lent(bytes: Buffer): number {
    const sent = this.#writeAtOnce(bytes)
    if (sent === bytes.length) return this.#secure && sent > MAX_UNCOUNTED_BYTES ? sent : 0
    this.#socket.write(ownCopy(bytes.subarray(sent)))
    return bytes.length - sent
  }

  /** Returns how many of the bytes are no longer needed. */
  #writeAtOnce(bytes: Buffer): number {
    if (!this.#secure || this.#socket.writableLength > 0) return this.#attempt(bytes)
    // With nothing queued, TLS has encrypted or copied the bytes by the time that write() returns.
    this.#socket.write(bytes)
    return bytes.length
  }

  #attempt(bytes: Buffer | Buffer[]): number {
    // A destroyed socket's descriptor may be another visitor's by now.
    return this.#socket.destroyed || this.#socket.writableLength > 0 ? 0 : writeNow(this.#descriptor, bytes)
  }

  #queue(rest: Parts | undefined): boolean {
    if (!rest) return true
    const socket = this.#socket
    socket.cork()
    for (const part of [rest.head, rest.body]) if (part.length > 0) socket.write(part)
    socket.uncork()
    return socket.writableLength === 0
  }
}

// What the database's process answers to reads, on a socket of its own. For each, in order, there is a frame: empty if
// nothing was found, or else `at` (8 bytes), the lengths of the entry and of the first form (4 each), the entry and the
// forms. Those are the stored bytes, which only the reader parses.
import { writeSync } from 'node:fs'
import { LENGTH_BYTES } from '../cluster/frames.js'
import { allocated } from '../garbage.js'
import type { LoanTerm } from '../herd/loan-term.js'
import { REPLY_DESCRIPTOR } from './calls.js'

/** It fits in a socket's buffer and in the processor's cache. */
export const REPLY_BYTES = 192 * 1024
const HEAD_BYTES = 16

/** A page that has been read. Its bytes are lent for `term`. */
export class Found {
  readonly #bytes: Buffer
  readonly #start: number
  readonly #end: number

  constructor(
    bytes: Buffer,
    start: number,
    end: number,
    readonly term: LoanTerm,
  ) {
    this.#bytes = bytes
    this.#start = start
    this.#end = end
  }

  get at(): number {
    return this.#bytes.readDoubleBE(this.#start)
  }

  /** Sealed. */
  get entry(): Buffer {
    return this.#bytes.subarray(this.#start + HEAD_BYTES, this.#pageStart)
  }

  get page(): Buffer {
    return this.#bytes.subarray(this.#pageStart, this.#pageEnd)
  }

  get compressed(): Buffer | undefined {
    return this.#end > this.#pageEnd ? this.#bytes.subarray(this.#pageEnd, this.#end) : undefined
  }

  get #pageStart(): number {
    return this.#start + HEAD_BYTES + this.#bytes.readUInt32BE(this.#start + 8)
  }

  get #pageEnd(): number {
    return this.#pageStart + this.#bytes.readUInt32BE(this.#start + 12)
  }
}

/** It waits for the proxy to take the bytes, so one buffer serves for all replies that fit in it. */
export class ReplyWriter {
  readonly #usual = Buffer.allocUnsafeSlow(REPLY_BYTES)
  /** Where the caller of `found` puts the page. */
  bytes = this.#usual
  #length = 0

  nothing(): void {
    this.#begin(0)
  }

  /** Returns the place in `bytes` for `size` bytes, of which the first `pageSize` are the page. */
  found(at: number, entry: Buffer, pageSize: number, size: number): number {
    const start = this.#begin(HEAD_BYTES + entry.length + size)
    const { bytes } = this
    bytes.writeDoubleBE(at, start)
    bytes.writeUInt32BE(entry.length, start + 8)
    bytes.writeUInt32BE(pageSize, start + 12)
    bytes.set(entry, start + HEAD_BYTES)
    return start + HEAD_BYTES + entry.length
  }

  flush(): void {
    for (let sent = 0; sent < this.#length; )
      sent += writeSync(REPLY_DESCRIPTOR, this.bytes, sent, this.#length - sent)
    this.bytes = this.#usual
    this.#length = 0
  }

  /** Returns where a reply of this size is to be put. */
  #begin(size: number): number {
    const length = LENGTH_BYTES + size
    if (this.#length + length > this.bytes.length) this.flush()
    if (length > this.bytes.length) {
      this.bytes = Buffer.allocUnsafeSlow(length)
      allocated(length)
    }
    this.bytes.writeUInt32BE(size, this.#length)
    this.#length += length
    return this.#length - size
  }
}

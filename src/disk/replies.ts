// What the database's process answers to reads, on a socket of its own: for each, in order, the length of the rest
// (4 bytes, and 0 if nothing was found), `at` (8), the lengths of the entry and of the page (4 each), the entry, the
// page and its compressed form. The last three are the stored bytes, which only the reader parses.
import { writeSync } from 'node:fs'
import { allocated } from '../garbage.js'
import { LoanTerm } from '../herd/loan-term.js'
import { REPLY_DESCRIPTOR } from './calls.js'

/** It fits in a socket's buffer and in the processor's cache. */
export const REPLY_BYTES = 192 * 1024
const LENGTH_BYTES = 4
const HEAD_BYTES = 20

/** A page that has been read. Its bytes are lent for `term`. */
export class Found {
  readonly #bytes: Buffer
  readonly #start: number

  constructor(
    bytes: Buffer,
    start: number,
    readonly term: LoanTerm,
  ) {
    this.#bytes = bytes
    this.#start = start
  }

  get at(): number {
    return this.#bytes.readDoubleBE(this.#start + 4)
  }

  /** Sealed. */
  get entry(): Buffer {
    return this.#bytes.subarray(this.#start + HEAD_BYTES, this.#pageStart)
  }

  get page(): Buffer {
    return this.#bytes.subarray(this.#pageStart, this.#pageEnd)
  }

  get compressed(): Buffer | undefined {
    const end = this.#start + lengthAt(this.#bytes, this.#start)
    return end > this.#pageEnd ? this.#bytes.subarray(this.#pageEnd, end) : undefined
  }

  get #pageStart(): number {
    return this.#start + HEAD_BYTES + this.#bytes.readUInt32BE(this.#start + 12)
  }

  get #pageEnd(): number {
    return this.#pageStart + this.#bytes.readUInt32BE(this.#start + 16)
  }
}

const lengthAt = (bytes: Buffer, start: number) => LENGTH_BYTES + bytes.readUInt32BE(start)

/** It waits for the proxy to take the bytes, so one buffer serves for all replies that fit in it. */
export class ReplyWriter {
  readonly #usual = Buffer.allocUnsafeSlow(REPLY_BYTES)
  /** Where the caller of `found` puts the page. */
  bytes = this.#usual
  #length = 0

  nothing(): void {
    const start = this.#extend(LENGTH_BYTES)
    this.bytes.writeUInt32BE(0, start)
  }

  /** Returns the place in `bytes` for `size` bytes, of which the first `pageSize` are the page. */
  found(at: number, entry: Buffer, pageSize: number, size: number): number {
    const length = HEAD_BYTES + entry.length + size
    const start = this.#extend(length)
    const { bytes } = this
    bytes.writeUInt32BE(length - LENGTH_BYTES, start)
    bytes.writeDoubleBE(at, start + 4)
    bytes.writeUInt32BE(entry.length, start + 12)
    bytes.writeUInt32BE(pageSize, start + 16)
    bytes.set(entry, start + HEAD_BYTES)
    return start + HEAD_BYTES + entry.length
  }

  flush(): void {
    for (let sent = 0; sent < this.#length; )
      sent += writeSync(REPLY_DESCRIPTOR, this.bytes, sent, this.#length - sent)
    this.bytes = this.#usual
    this.#length = 0
  }

  #extend(length: number): number {
    if (this.#length + length > this.bytes.length) this.flush()
    if (length > this.bytes.length) {
      this.bytes = Buffer.allocUnsafeSlow(length)
      allocated(length)
    }
    this.#length += length
    return this.#length - length
  }
}

/** Only a reply that comes in pieces is copied. */
export class ReplyReader {
  readonly #onReply: (found: Found | undefined) => void
  /** Such a reply, or its length while that is not all there. */
  #partial: Buffer | undefined
  #filled = 0
  #term = new LoanTerm()

  constructor(onReply: (found: Found | undefined) => void) {
    this.#onReply = onReply
  }

  /** `bytes` have overwritten those of the last call. */
  take(bytes: Buffer, length: number): void {
    this.#term.end()
    this.#term = new LoanTerm()
    this.#split(bytes, length)
  }

  #split(bytes: Buffer, length: number): void {
    for (let at = 0; at < length; ) {
      const size = this.#partial || length - at < LENGTH_BYTES ? Infinity : lengthAt(bytes, at)
      if (at + size > length) at += this.#gather(bytes, at, length)
      else {
        this.#onReply(size > LENGTH_BYTES ? new Found(bytes, at, this.#term) : undefined)
        at += size
      }
    }
  }

  /** Returns how many bytes it has used. */
  #gather(bytes: Buffer, from: number, to: number): number {
    const partial = this.#partial ?? Buffer.allocUnsafe(LENGTH_BYTES)
    const used = bytes.copy(partial, this.#filled, from, to)
    this.#partial = partial
    this.#filled += used
    if (this.#filled < partial.length) return used
    const size = lengthAt(partial, 0)
    if (size > partial.length) {
      this.#partial = Buffer.allocUnsafe(size)
      this.#partial.set(partial)
      allocated(size)
    } else {
      this.#partial = undefined
      this.#filled = 0
      this.#split(partial, size)
    }
    return used
  }
}

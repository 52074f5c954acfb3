// Between Herdgate's own processes, a message is the length of the rest (4 bytes, big-endian) and the rest.
import { allocated } from '../garbage.js'

export const LENGTH_BYTES = 4

/** The message is `bytes` from `start` to `end`. They are its own only if it came in pieces. */
type OnFrame = (bytes: Buffer, start: number, end: number, isOwn: boolean) => void

/** Splits a socket's bytes into messages. Only one that comes in pieces is copied. */
export class FrameSplitter {
  readonly #onFrame: OnFrame
  readonly #length = Buffer.alloc(LENGTH_BYTES)
  /** The next message's length, or the message. */
  #part = this.#length
  #filled = 0

  constructor(onFrame: OnFrame) {
    this.#onFrame = onFrame
  }

  take(bytes: Buffer, length: number): void {
    for (let at = 0; at < length; ) {
      const start = at + LENGTH_BYTES
      const isAtStart = this.#part === this.#length && this.#filled === 0 && start <= length
      const end = isAtStart ? start + bytes.readUInt32BE(at) : Infinity
      if (end > length) at += this.#gather(bytes, at, length)
      else {
        this.#onFrame(bytes, start, end, false)
        at = end
      }
    }
  }

  /** Returns how many bytes it has used. */
  #gather(bytes: Buffer, from: number, to: number): number {
    const used = bytes.copy(this.#part, this.#filled, from, to)
    this.#filled += used
    if (this.#part === this.#length && this.#filled === LENGTH_BYTES) {
      this.#part = Buffer.allocUnsafe(this.#length.readUInt32BE())
      this.#filled = 0
      allocated(this.#part.length)
    }
    const part = this.#part
    if (this.#filled < part.length) return used
    this.#part = this.#length
    this.#filled = 0
    this.#onFrame(part, 0, part.length, true)
    return used
  }
}

export function frameOf(text: string): Buffer {
  const frame = Buffer.from(' '.repeat(LENGTH_BYTES) + text)
  frame.writeUInt32BE(frame.length - LENGTH_BYTES)
  return frame
}

import type { Fields } from '../policy/fields.js'

/** Room in front of a body for the status line and the fields that are added when it is served. */
const HEAD_ALLOWANCE = 320

export const textBytes = (fields: Fields): number => fields.reduce((sum, text) => sum + text.length + 2, 0)

/** The last head that was written, followed by the body, and the moments between which that head is true. */
export interface Wire {
  bytes: Buffer
  readonly body: Buffer
  from: number
  until: number
}

/** A page's body in one coding, with room before it so that head and body leave in one write. */
export class Rendition {
  readonly body: Buffer
  readonly #buffer: Buffer
  wire: Wire | undefined

  constructor(
    readonly headers: Fields,
    chunks: readonly Uint8Array[],
  ) {
    const room = textBytes(headers) + HEAD_ALLOWANCE
    // Not from Node's shared pool, where one small page would keep 8 KB alive.
    this.#buffer = Buffer.allocUnsafeSlow(chunks.reduce((sum, chunk) => sum + chunk.length, room))
    let at = room
    for (const chunk of chunks) {
      this.#buffer.set(chunk, at)
      at += chunk.length
    }
    this.body = this.#buffer.subarray(room)
  }

  get bytes(): number {
    return this.#buffer.length
  }

  /** Overwrites the previous head, so a wire's bytes must never be left with a write that is still pending. */
  setHead(head: string, from: number, until: number): Wire {
    const { body } = this
    const start = body.byteOffset - head.length
    this.wire ??= { bytes: body, body, from, until }
    const { wire } = this
    if (wire.bytes.byteOffset !== start) wire.bytes = this.#buffer.subarray(start)
    this.#buffer.write(head, start, 'latin1')
    wire.from = from
    wire.until = until
    return wire
  }
}

import { allocated } from '../garbage.js'
import type { Fields } from '../http/fields.js'

/** Room in front of a body for the status line and the fields that are added when it is served. */
const HEAD_ALLOWANCE = 320

export const textBytes = (fields: Fields): number => fields.reduce((sum, text) => sum + text.length + 2, 0)

/** For bytes that are only lent. */
export function ownCopy(bytes: Buffer): Buffer {
  allocated(bytes.length)
  return Buffer.from(bytes)
}

/** A page's body in one coding, with room before it for its head. */
export class Rendition {
  readonly body: Buffer

  constructor(
    readonly headers: Fields,
    chunks: readonly Uint8Array[],
  ) {
    const room = textBytes(headers) + HEAD_ALLOWANCE
    // Not from Node's shared pool, where one small page would keep 8 KB alive.
    const { buffer } = Buffer.allocUnsafeSlow(chunks.reduce((sum, chunk) => sum + chunk.length, room))
    this.body = Buffer.from(buffer, room)
    let at = 0
    for (const chunk of chunks) {
      this.body.set(chunk, at)
      at += chunk.length
    }
    allocated(at)
  }

  get bytes(): number {
    return this.body.byteOffset + this.body.length
  }
}

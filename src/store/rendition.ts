import { allocated } from '../garbage.js'
import type { Fields } from '../http/fields.js'
import { HEAD_ALLOWANCE, takeInPlace } from '../http/head-room.js'

export const textBytes = (fields: Fields): number => fields.reduce((sum, text) => sum + text.length + 2, 0)

/** For bytes that are only lent. */
export function ownCopy(bytes: Buffer): Buffer {
  allocated(bytes.length)
  return Buffer.from(bytes)
}

function joined(chunks: readonly Uint8Array[], room: number): Buffer {
  // Not from Node's shared pool, where one small page would keep 8 KB alive.
  const { buffer } = Buffer.allocUnsafeSlow(chunks.reduce((sum, chunk) => sum + chunk.length, room))
  const body = Buffer.from(buffer, room)
  let at = 0
  for (const chunk of chunks) {
    body.set(chunk, at)
    at += chunk.length
  }
  allocated(at)
  return body
}

/** A page's body in one coding, with room before it for its head. */
export class Rendition {
  readonly body: Buffer

  constructor(
    readonly headers: Fields,
    chunks: readonly Uint8Array[],
  ) {
    const room = textBytes(headers) + HEAD_ALLOWANCE
    const only = chunks.length === 1 && chunks[0]
    this.body = Buffer.isBuffer(only) && takeInPlace(only, room) ? only : joined(chunks, room)
  }

  get bytes(): number {
    return this.body.buffer.byteLength
  }
}

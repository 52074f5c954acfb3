import type { Expiry } from '../herd/expiry.js'
import type { Fields } from '../http/fields.js'

/** A rendition behind its head, so that the two leave in one write. Only the head's last lines ever change. */
export class Wire {
  /** They are overwritten, so they must never be left with a write that is still pending. */
  bytes: Buffer
  /** The head is true until this moment, while the page keeps this expiry. */
  until = 0
  expiry: Expiry | undefined
  /** The same head for HTTP/2, once it has been asked for. It is replaced, never overwritten. */
  block: Buffer | undefined
  readonly #leadLength: number
  #tailLength = 0

  /** `lead` is the head but for its tail. It spells `fields`, and goes in the room before `body`. */
  constructor(
    readonly body: Buffer,
    readonly fields: Fields,
    lead: string,
  ) {
    this.#leadLength = lead.length
    this.bytes = this.#withRoom(lead.length)
    this.bytes.write(lead, 'latin1')
  }

  setTail(tail: string, expiry: Expiry, until: number): void {
    if (tail.length !== this.#tailLength) {
      const moved = this.#withRoom(this.#leadLength + tail.length)
      this.bytes.copy(moved, 0, 0, this.#leadLength)
      this.bytes = moved
      this.#tailLength = tail.length
    }
    this.bytes.write(tail, this.#leadLength, 'latin1')
    this.block = undefined
    this.expiry = expiry
    this.until = until
  }

  #withRoom(room: number): Buffer {
    const { buffer, byteOffset, length } = this.body
    return Buffer.from(buffer, byteOffset - room, room + length)
  }
}

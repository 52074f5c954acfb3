const INTERIM = /^HTTP\/1\.[01] 1(?!01)\d\d/
/** It completes the start of a status line, to show whether that can still become an interim one. */
const CONTINUE = 'HTTP/1.1 100'
const STATUS_AT = 9
const END_OF_HEAD = /\r?\n\r?\n/
const NOTHING = Buffer.alloc(0)

export const MAX_RESPONSE_HEAD_BYTES = 64 * 1024

/** undici breaks off at a `100 Continue` that it did not ask for, which RFC 9110 §15.2 says a client must accept. */
export class ContinueFilter {
  /** What has come of the next head. Unset from the start of the final one. */
  #held: Buffer | undefined

  expectHead(): void {
    this.#held = NOTHING
  }

  /** What undici is to have of these bytes, and of any that were held back. */
  pass(bytes: Buffer): Buffer {
    const held = this.#held
    this.#held = undefined
    if (!held || (held === NOTHING && (bytes[STATUS_AT] ?? 0) > 0x31)) return bytes
    const passed: Buffer[] = []
    let rest = Buffer.concat([held, bytes])
    for (;;) {
      const text = rest.toString('latin1', 0, MAX_RESPONSE_HEAD_BYTES)
      const end = END_OF_HEAD.exec(text)
      const isInterim = INTERIM.test(text + CONTINUE.slice(text.length))
      // undici refuses a head that is too long.
      if (!isInterim || (!end && text.length === MAX_RESPONSE_HEAD_BYTES))
        return Buffer.concat([...passed, rest])
      if (!end) {
        this.#held = rest
        return Buffer.concat(passed)
      }
      const length = end.index + end[0].length
      if (!text.startsWith('100', STATUS_AT)) passed.push(rest.subarray(0, length))
      rest = rest.subarray(length)
    }
  }
}

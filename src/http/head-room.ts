/** For the status line and the fields that are added when a page is served. */
export const HEAD_ALLOWANCE = 320
/** And for a Vary or an ETag that the origin's head did not have. */
const ADDED_FIELDS = 128
const MAX_WASTED_BYTES = 1024

/** One read from the origin. If it holds a whole response, that can be stored where it is, with its new head over its old. */
class OneRead extends ArrayBuffer {
  isTaken = false
}

/** Not from Node's pool, where each small part that waits for a slow client could keep 8 KB alive. */
export function copyOfRead(bytes: Buffer, length: number): Buffer {
  const start = HEAD_ALLOWANCE + ADDED_FIELDS
  const copy = Buffer.from(new OneRead(start + length), start)
  bytes.copy(copy, 0, 0, length)
  return copy
}

/** Whether the caller may keep a whole body where it is, and write in the `room` before it. Only one ever may. */
export function takeInPlace({ buffer, byteOffset, length }: Uint8Array, room: number): boolean {
  if (!(buffer instanceof OneRead) || buffer.isTaken) return false
  buffer.isTaken = byteOffset >= room && buffer.byteLength - room - length <= MAX_WASTED_BYTES
  return buffer.isTaken
}

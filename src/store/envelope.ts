import { crc32, deflateRawSync } from 'node:zlib'

/**
 * The stored format, on disk and in Redis, in big-endian order:
 * version (2 bytes), CRC-32 of all that follows (4), length of the JSON (4), the JSON, the body.
 * This version also names files and keys. A page's record has one of its own.
 */
export const FORMAT_VERSION = 1
const PREAMBLE = 10

// Node's zlib finds the processor's CRC instructions only when it first compresses. They are five times as fast.
deflateRawSync('')

/** A body may be given in parts. */
export function seal(facts: unknown, body: Uint8Array | Uint8Array[] = [], version = FORMAT_VERSION): Buffer {
  const parts = Array.isArray(body) ? body : [body]
  const json = JSON.stringify(facts)
  const jsonLength = Buffer.byteLength(json)
  let at = PREAMBLE + jsonLength
  const sealed = Buffer.allocUnsafe(parts.reduce((sum, part) => sum + part.length, at))
  sealed.write(json, PREAMBLE)
  for (const part of parts) {
    sealed.set(part, at)
    at += part.length
  }
  sealed.writeUInt16BE(version, 0)
  sealed.writeUInt32BE(jsonLength, 6)
  sealed.writeUInt32BE(crc32(sealed.subarray(6)), 2)
  return sealed
}

/** Where the body starts, or 0 if the bytes are torn, altered or of a version after `newest`. */
export function bodyStartIn(sealed: Buffer, newest = FORMAT_VERSION): number {
  const version = sealed.length > PREAMBLE ? sealed.readUInt16BE(0) : 0
  if (version < 1 || version > newest) return 0
  if (sealed.readUInt32BE(2) !== crc32(sealed.subarray(6))) return 0
  return PREAMBLE + sealed.readUInt32BE(6)
}

export const factsBefore = <T>(sealed: Buffer, bodyStart: number): T =>
  JSON.parse(sealed.toString('utf8', PREAMBLE, bodyStart))

/** Undefined where `bodyStartIn` gives 0. */
export function unseal<T>(
  bytes: Uint8Array,
  newest = FORMAT_VERSION,
): { facts: T; body: Buffer } | undefined {
  const sealed = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const bodyStart = bodyStartIn(sealed, newest)
  if (bodyStart === 0) return undefined
  return { facts: factsBefore(sealed, bodyStart), body: sealed.subarray(bodyStart) }
}

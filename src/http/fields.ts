import { remembering } from '../memo.js'

/** Header fields as sent: name, value, name, value. Values are latin1, one character for each byte. */
export type Fields = readonly string[]

/** The same few names come again and again, and one string for each is quicker to compare and to look up. */
const lowerCased = remembering((name) => name.toLowerCase())

export function eachField(
  fields: Fields,
  visit: (lowerName: string, value: string, name: string) => void,
): void {
  for (let at = 0; at < fields.length; at += 2) {
    const name = fields[at] as string
    visit(lowerCased(name), fields[at + 1] as string, name)
  }
}

/** Without making the lower-case copy, since most fields are not the one that is looked for. Names are ASCII. */
function isNamed(name: string, lowerName: string): boolean {
  if (name.length !== lowerName.length) return false
  for (let at = 0; at < name.length; at++) {
    const code = name.charCodeAt(at)
    if ((code >= 65 && code <= 90 ? code + 32 : code) !== lowerName.charCodeAt(at)) return false
  }
  return true
}

/** Where a field's first line is, or -1. */
export function indexOfField(fields: Fields, lowerName: string): number {
  for (let at = 0; at < fields.length; at += 2) if (isNamed(fields[at] as string, lowerName)) return at
  return -1
}

/** All lines of one field, joined as RFC 9110 §5.3 allows. */
export function field(fields: Fields, lowerName: string, separator = ', '): string | undefined {
  let joined: string | undefined
  for (let at = 0; at < fields.length; at += 2) {
    if (!isNamed(fields[at] as string, lowerName)) continue
    joined = joined === undefined ? fields[at + 1] : joined + separator + fields[at + 1]
  }
  return joined
}

export function without(fields: Fields, drop: (lowerName: string, value: string) => boolean): string[] {
  // An array that grows by `push` is allocated over and over, and ends up with room to spare.
  const kept = fields.slice()
  let length = 0
  for (let at = 0; at < fields.length; at += 2) {
    const name = fields[at] as string
    const value = fields[at + 1] as string
    if (drop(lowerCased(name), value)) continue
    kept[length++] = name
    kept[length++] = value
  }
  return length < kept.length ? kept.slice(0, length) : kept
}

export const withoutLength = (fields: Fields): string[] =>
  without(fields, (name) => name === 'content-length')

export const isBlank = (code: number): boolean => code === 32 || code === 9

/** A field's value without the blanks around it. `trim` would also take 0xa0, which is the last byte of "à". */
export function trimmed(text: string, from = 0, to = text.length): string {
  let start = from
  let end = to
  while (start < end && isBlank(text.charCodeAt(start))) start++
  while (start < end && isBlank(text.charCodeAt(end - 1))) end--
  return text.slice(start, end)
}

const NO_TOKENS: readonly string[] = []
const tokensIn = remembering((value) => value.toLowerCase().match(/[^\s,]+/g) ?? NO_TOKENS)

/** The members of a comma-separated list of tokens, in lower case. */
export function tokens(value: string | undefined): readonly string[] {
  return value === undefined ? NO_TOKENS : tokensIn(value)
}

/** PHP reads `X_Foo` and `X.Foo` as `X-Foo`. */
export function dashed(name: string): string {
  return name.includes('_') || name.includes('.') ? name.replace(/[_.]/g, '-') : name
}

const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authentication-info',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
  'http2-settings',
])

const isHopByHop = (lowerName: string) => HOP_BY_HOP.has(lowerName)

/** Drops the fields that describe one connection (RFC 9110 §7.6.1). */
export function endToEnd(fields: Fields): string[] {
  const listed = tokens(field(fields, 'connection'))
  if (listed.every(isHopByHop)) return without(fields, isHopByHop)
  const named = new Set(listed)
  return without(
    fields,
    (name) => isHopByHop(name) || (named.has(name) && name !== 'host' && name !== 'content-length'),
  )
}

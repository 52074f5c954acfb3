import { dashed, eachField, type Fields, field, tokens } from './fields.js'
import { isUnshared, visitorAddress } from './forwarding.js'
import type { Ask } from './request.js'

/**
 * The request headers that choose among a page's variants. Encodings are Herdgate's own work, and the
 * cookies that reach the origin are in the key already.
 */
export function varyNames(headers: Fields): string[] {
  const names = tokens(field(headers, 'vary')).filter(
    (name) => name !== 'accept-encoding' && name !== 'cookie',
  )
  return [...new Set(names)].sort()
}

/** Spaces beside a list's commas mean nothing (RFC 9111 §4.1); in Accept-Language, neither do case and order. */
function normalised(name: string, value: string): string {
  if (value.includes('"') || name === 'user-agent') return value
  const members = value.split(',').map((member) => member.trim())
  if (name !== 'accept-language') return members.join(',')
  return members
    .map((member) => member.toLowerCase().replace(/\s/g, ''))
    .sort()
    .join(',')
}

function sentValue(ask: Ask, name: string): string | null {
  if (name === 'x-forwarded-for' && !ask.anonymous) return visitorAddress(ask.rules, ask.head)
  if (isUnshared(name, ask)) return null
  const values: string[] = []
  const wanted = dashed(name)
  eachField(ask.head.headers, (other, value) => {
    if (other === name) values.push(value)
    else if (other.length === name.length && dashed(other) === wanted) values.push(`${other}:${value}`)
  })
  return values.length > 0 ? normalised(name, values.join(', ')) : null
}

/** What a shared fetch for this request says in the named headers. Equal text means the same variant. */
export function varySignature(ask: Ask, names: readonly string[]): string {
  return names.length === 0 ? '' : JSON.stringify(names.map((name) => [name, sentValue(ask, name)]))
}

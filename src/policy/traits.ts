import { dashed, type Fields } from './fields.js'
import type { Rules } from './rules.js'
import { hostnameOf, type Objection, stronger } from './target.js'

export interface Peer {
  readonly address: string
  /** Whether the connection itself is TLS. */
  readonly secure: boolean
}

/** What a request's headers other than Cookie say. A client's requests often have the same. */
export interface Traits {
  scheme: 'http' | 'https'
  /** In lower case, with its port. Empty if the request has none. */
  host: string
  hostname: string
  /** The preset's kind of client, such as `mobile`. */
  client: string
  objection: Objection | undefined
  authorized: boolean
  acceptEncoding: string
  /** Its If-None-Match, If-Modified-Since, Range and If-Range as one text. Empty if it has none. */
  conditions: string
}

const CONDITIONS = ['if-none-match', 'if-modified-since', 'range', 'if-range']
const PRECONDITIONS = ['if-match', 'if-unmodified-since']
const CLIENT_HEADERS = ['accept', 'content-type', 'user-agent', 'sec-ch-ua-mobile']

/** The fields that `readTraits` and conditional requests read, in their dashed spelling. */
export function notableHeaders(rules: Rules): string[] {
  const always = [
    'host',
    'authorization',
    'accept-encoding',
    'x-forwarded-proto',
    ...CONDITIONS,
    ...PRECONDITIONS,
  ]
  return [...always, ...(rules.source.clientVariants ? CLIENT_HEADERS : []), ...rules.passHeaders.keys()]
}

// The tests that wp_is_mobile() and wp_is_json_request() make. Before 6.4, core ignores Sec-CH-UA-Mobile.
const MOBILE = /Mobile|Android|Silk\/|Kindle|BlackBerry|Opera Mini|Opera Mobi/
const JSON_TYPE = /(?<=^|[\s,])application\/(?:[\w!#$&^.+-]{1,64}\+)?json(?:\+oembed)?(?=$|[\s;,])/i

/** The first test spares a browser's long Accept the second, which is ten times slower. */
const jsonTypeIn = (value: string) =>
  /json/i.test(value) ? JSON_TYPE.exec(value)?.[0].toLowerCase() : undefined

function kindOfClient(
  accept: string,
  contentType: string,
  userAgent: string,
  mobileHint: string | undefined,
) {
  const mobile = MOBILE.test(userAgent)
  let kind = mobile ? 'mobile' : 'desktop'
  if (mobileHint !== undefined && (mobileHint === '?1') !== mobile) kind += '-hinted'
  const json = jsonTypeIn(accept)
  if (json) kind += `+${json}`
  return contentType && jsonTypeIn(contentType) ? `${kind}+sends-json` : kind
}

const joined = (before: string, value: string) => (before ? `${before}, ${value}` : value)

/** Undefined means a repeated or invalid Host. */
export function readTraits(rules: Rules, fields: Fields, peer: Peer): Traits | undefined {
  let host: string | undefined
  let mobileHint: string | undefined
  let objection: Objection | undefined
  let accept = ''
  let contentType = ''
  let userAgent = ''
  let acceptEncoding = ''
  let forwardedProto = ''
  let conditions = ''
  let authorized = false
  for (let at = 0; at < fields.length; at += 2) {
    const name = (fields[at] as string).toLowerCase()
    const value = fields[at + 1] as string
    if (name === 'host') {
      if (host !== undefined) return undefined
      host = value.toLowerCase()
    } else if (name === 'accept-encoding') acceptEncoding = joined(acceptEncoding, value)
    else if (name === 'accept') accept = joined(accept, value)
    else if (name === 'user-agent') userAgent = joined(userAgent, value)
    else if (name === 'sec-ch-ua-mobile') mobileHint = joined(mobileHint ?? '', value)
    else if (name === 'content-type') contentType = joined(contentType, value)
    else if (name === 'x-forwarded-proto') forwardedProto ||= value
    else if (name === 'authorization') authorized = true
    else if (CONDITIONS.includes(name)) conditions += `${name}:${value}\n`
    else if (PRECONDITIONS.includes(name))
      objection ??= { reason: 'precondition', names: [], changesState: false }
    const kind = rules.passHeaders.get(dashed(name))
    if (kind)
      objection = stronger(objection, {
        reason: 'header',
        names: [name],
        changesState: kind === 'changesState',
      })
  }
  const hostname = host === undefined ? '' : hostnameOf(host)
  if (hostname === undefined) return undefined
  const believed = forwardedProto !== '' && rules.isTrustedProxy(peer.address)
  const secure = believed ? /^https\s*(,|$)/i.test(forwardedProto) : peer.secure
  return {
    scheme: secure ? 'https' : 'http',
    host: host ?? '',
    hostname,
    client: rules.source.clientVariants ? kindOfClient(accept, contentType, userAgent, mobileHint) : '',
    objection,
    authorized,
    acceptEncoding,
    conditions,
  }
}

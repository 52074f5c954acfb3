import { readCookies } from './cookies.js'
import { dashed, type Fields } from './fields.js'
import type { PassReason } from './reasons.js'
import type { Route, Rules } from './rules.js'
import { addressOf, hostnameOf, type Objection, readTarget, splitUrl, stronger } from './target.js'

export interface Peer {
  readonly address: string
  /** Whether the connection itself is TLS. */
  readonly secure: boolean
}

/** A request's head, whichever way it arrived. */
export interface RequestHead {
  readonly method: string
  readonly target: string
  readonly peer: Peer
  /** The end-to-end fields. */
  readonly headers: Fields
  /** A part of `headers` with at least the fields in `notableHeaders`: a hit need not read the others. */
  readonly notable: Fields
  readonly hasBody: boolean
  /** The protocol that the client asks to switch to. */
  readonly upgrade?: string
}

/** Everything that policy knows of a request. */
export interface Ask {
  /** The rules that it was read by. They hold for it to its end, whatever is reloaded meanwhile. */
  rules: Rules
  head: RequestHead
  scheme: 'http' | 'https'
  /** In lower case, with its port. Empty if the request has none. */
  host: string
  hostname: string
  /** The target as sent, less ignored parameters. */
  target: string
  removedQuery: string
  /** The Cookie header as sent, and the part of it that chooses a variant. */
  cookie: string
  varyingCookies: string
  /** The variant that the request's cookies and the preset choose. The origin's Vary may divide it further. */
  variant: string
  address: string
  route: Route | undefined
  /** Whether a route or the preset may supply the lifetime, so that a shared fetch names no visitor. */
  anonymous: boolean
  /** Set if the request is a pass. */
  objection: Objection | undefined
  /** Which stored pages it may be served (rule 3). */
  mayUse: 'any' | 'static' | 'public' | 'none'
  acceptEncoding: string
  /** Whether it has If-None-Match, If-Modified-Since or Range. */
  conditional: boolean
}

const READ_HEADERS = [
  'host',
  'cookie',
  'authorization',
  'accept-encoding',
  'x-forwarded-proto',
  'if-none-match',
  'if-modified-since',
  'if-match',
  'if-unmodified-since',
  'if-range',
  'range',
]
const CLIENT_HEADERS = ['accept', 'content-type', 'user-agent', 'sec-ch-ua-mobile']

/** The fields that `classify` and conditional requests read, in their dashed spelling. */
export function notableHeaders(rules: Rules): string[] {
  return [
    ...READ_HEADERS,
    ...(rules.source.clientVariants ? CLIENT_HEADERS : []),
    ...rules.passHeaders.keys(),
  ]
}

// The tests that wp_is_mobile() and wp_is_json_request() make. Before 6.4, core ignores Sec-CH-UA-Mobile.
const MOBILE = /Mobile|Android|Silk\/|Kindle|BlackBerry|Opera Mini|Opera Mobi/
const JSON_TYPE = /(?<=^|[\s,])application\/(?:[\w!#$&^.+-]{1,64}\+)?json(?:\+oembed)?(?=$|[\s;,])/i

function clientVariant(
  accept: string,
  contentType: string,
  userAgent: string,
  mobileHint: string | undefined,
) {
  const mobile = MOBILE.test(userAgent)
  let variant = mobile ? 'mobile' : 'desktop'
  if (mobileHint !== undefined && (mobileHint === '?1') !== mobile) variant += '-hinted'
  const json = JSON_TYPE.exec(accept)
  if (json) variant += `+${json[0].toLowerCase()}`
  return contentType && JSON_TYPE.test(contentType) ? `${variant}+sends-json` : variant
}

const joined = (before: string, value: string) => (before ? `${before}, ${value}` : value)
const objectTo = (reason: PassReason, ...names: string[]): Objection => ({
  reason,
  names,
  changesState: false,
})

function objectToForm(
  { method, target, hasBody, upgrade }: RequestHead,
  host: string,
): Objection | undefined {
  if (method !== 'GET' && method !== 'HEAD') return objectTo('method', method)
  if (upgrade) return objectTo('upgrade')
  if (hasBody) return objectTo('request-body')
  return host === '' || target[0] !== '/' || target.includes('#') ? objectTo('odd-target') : undefined
}

/** Decides who may share this request's page (rules 1 to 3). Undefined means a repeated or invalid Host. */
export function classify(rules: Rules, head: RequestHead): Ask | undefined {
  let host: string | undefined
  let mobileHint: string | undefined
  let byHeader: Objection | undefined
  let cookie = ''
  let accept = ''
  let contentType = ''
  let userAgent = ''
  let acceptEncoding = ''
  let forwardedProto = ''
  let authorized = false
  let conditional = false
  const { notable } = head
  for (let at = 0; at < notable.length; at += 2) {
    const name = (notable[at] as string).toLowerCase()
    const value = notable[at + 1] as string
    if (name === 'host') {
      if (host !== undefined) return undefined
      host = value.toLowerCase()
    } else if (name === 'cookie') cookie = cookie ? `${cookie}; ${value}` : value
    else if (name === 'accept-encoding') acceptEncoding = joined(acceptEncoding, value)
    else if (name === 'accept') accept = joined(accept, value)
    else if (name === 'user-agent') userAgent = joined(userAgent, value)
    else if (name === 'sec-ch-ua-mobile') mobileHint = joined(mobileHint ?? '', value)
    else if (name === 'content-type') contentType = joined(contentType, value)
    else if (name === 'x-forwarded-proto') forwardedProto ||= value
    else if (name === 'if-none-match' || name === 'if-modified-since' || name === 'range') conditional = true
    else if (name === 'if-match' || name === 'if-unmodified-since') byHeader ??= objectTo('precondition')
    else {
      authorized ||= name === 'authorization'
      const kind = rules.passHeaders.get(dashed(name))
      if (!kind) continue
      byHeader = stronger(byHeader, {
        reason: 'header',
        names: [name],
        changesState: kind === 'changesState',
      })
    }
  }
  const hostname = host === undefined ? '' : hostnameOf(host)
  if (hostname === undefined) return undefined
  host ??= ''

  const { target, removedQuery, route, objection: byTarget } = readTarget(rules, host, hostname, head.target)
  const cookies = readCookies(rules, cookie)
  const byRule = stronger(byTarget, byHeader)
  const byForm = objectToForm(head, host)
  if (byForm && byRule) byForm.changesState = byRule.changesState
  const firm = byForm ?? byRule
  let mayUse: Ask['mayUse'] = 'any'
  if (firm) mayUse = 'none'
  else if (cookies.objection) mayUse = 'static'
  else if (authorized) mayUse = 'public'

  const believed = forwardedProto !== '' && rules.isTrustedProxy(head.peer.address)
  const secure = believed ? /^https\s*(,|$)/i.test(forwardedProto) : head.peer.secure
  const client = rules.source.clientVariants ? clientVariant(accept, contentType, userAgent, mobileHint) : ''
  return {
    rules,
    head,
    scheme: secure ? 'https' : 'http',
    host,
    hostname,
    target,
    removedQuery,
    cookie,
    varyingCookies: cookies.varying,
    variant: cookies.varying ? `${client} ${cookies.varying}` : client,
    address: addressOf(hostname, target),
    route,
    anonymous: route?.ttl !== undefined || rules.source.lifetime !== undefined,
    objection: firm ?? cookies.objection ?? (authorized ? objectTo('authorization') : undefined),
    mayUse,
    acceptEncoding,
    conditional,
  }
}

export type PageIdentity = Pick<Ask, 'scheme' | 'host' | 'target' | 'variant'>

export function urlOf({ scheme, host, target }: PageIdentity): string {
  return `${scheme}://${host}${target}`
}

/** The page's key, before the origin's Vary. */
export function keyOf(page: PageIdentity): string {
  return page.variant ? `${urlOf(page)} ${page.variant}` : urlOf(page)
}

/** The address that stands in for a visitor. It is reserved for documentation (RFC 5737), so on no allow list. */
export const NOBODY = '192.0.2.1'

/** A GET that Herdgate makes up, for warming or a refresh. */
export function madeUpHead(peer: Peer, target: string, headers: Fields): RequestHead {
  return {
    method: 'GET',
    target,
    peer,
    headers,
    notable: headers,
    hasBody: false,
  }
}

/** Classifies a GET for a URL. Undefined if it is not an http(s) URL. */
export function classifyUrl(rules: Rules, url: string, headers: Fields = []): Ask | undefined {
  const parts = splitUrl(url)
  return (
    parts &&
    classify(
      rules,
      madeUpHead({ address: NOBODY, secure: parts.secure }, parts.target, ['Host', parts.host, ...headers]),
    )
  )
}

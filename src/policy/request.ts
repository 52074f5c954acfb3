import { acceptedCodings } from './conditional.js'
import { cookieOf, readCookies } from './cookies.js'
import { type Fields, field, tokens } from './fields.js'
import { interned } from './memo.js'
import type { PassReason } from './reasons.js'
import type { Route, Rules } from './rules.js'
import { addressOf, type Objection, readTarget, splitUrl, stronger } from './target.js'
import { type Peer, readTraits, type Traits } from './traits.js'

/** A request's head, whichever way it arrived. */
export interface RequestHead {
  readonly method: string
  readonly target: string
  readonly peer: Peer
  /** The end-to-end fields. */
  readonly headers: Fields
  /** A part of `headers` with at least the fields in `notableHeaders`: a hit need not read the others. */
  readonly notable: Fields
  /** All Cookie lines, joined. */
  readonly cookie: string
  readonly hasBody: boolean
  /** The protocol that the client asks to switch to. */
  readonly upgrade?: string
}

/** Everything that policy knows of a request. */
export interface Ask extends Pick<Traits, 'scheme' | 'host' | 'hostname' | 'acceptEncoding' | 'conditions'> {
  /** The rules that it was read by. They hold for it to its end, whatever is reloaded meanwhile. */
  rules: Rules
  head: RequestHead
  /** The target as sent, less ignored parameters. */
  target: string
  removedQuery: string
  /** The part of its Cookie that chooses a variant. */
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
}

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
export function classify(
  rules: Rules,
  head: RequestHead,
  traits = readTraits(rules, head.notable, head.peer),
): Ask | undefined {
  if (!traits) return undefined
  const { host, hostname, client, authorized } = traits
  const { target, removedQuery, route, objection: byTarget } = readTarget(rules, host, hostname, head.target)
  const cookies = readCookies(rules, head.cookie)
  const byRule = stronger(byTarget, traits.objection)
  const byForm = objectToForm(head, host)
  if (byForm && byRule) byForm.changesState = byRule.changesState
  const firm = byForm ?? byRule
  let mayUse: Ask['mayUse'] = 'any'
  if (firm) mayUse = 'none'
  else if (cookies.objection) mayUse = 'static'
  else if (authorized) mayUse = 'public'

  return {
    rules,
    head,
    scheme: traits.scheme,
    host,
    hostname,
    target,
    removedQuery,
    varyingCookies: cookies.varying,
    variant: cookies.varying ? `${client} ${cookies.varying}` : client,
    address: addressOf(hostname, target),
    route,
    anonymous: route?.ttl !== undefined || rules.source.lifetime !== undefined,
    objection: firm ?? cookies.objection ?? (authorized ? objectTo('authorization') : undefined),
    mayUse,
    acceptEncoding: traits.acceptEncoding,
    conditions: traits.conditions,
  }
}

/**
 * Requests with the same audience and target, and with no cookies but ignored ones, get the same stored page in
 * the same coding, unless it has a Vary. Undefined if the headers ask for more than the whole of a shared page.
 */
export function audienceOf(traits: Traits): string | undefined {
  const { scheme, host, client, acceptEncoding, objection, authorized, conditions } = traits
  if (objection || authorized || conditions) return undefined
  return interned(`${scheme} ${host} ${client} ${acceptedCodings(acceptEncoding)}`)
}

/** What a visitor's Cache-Control changes about a miss. A reload changes nothing, however it is worded (rule 7). */
export function wishOf({ head }: Ask): 'only-if-cached' | 'no-store' | undefined {
  const wishes = tokens(field(head.headers, 'cache-control'))
  if (wishes.includes('only-if-cached')) return 'only-if-cached'
  const isReload = wishes.includes('no-cache') || wishes.includes('max-age=0')
  return wishes.includes('no-store') && !isReload ? 'no-store' : undefined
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

/** The headers of a made-up request, as from a desktop browser. */
export const DESKTOP = [
  'User-Agent',
  'Mozilla/5.0 (compatible; Herdgate)',
  'Accept',
  'text/html,application/xhtml+xml,*/*;q=0.8',
]

/** A head whose end-to-end fields have all been read. */
export function headWith(
  method: string,
  target: string,
  peer: Peer,
  headers: Fields,
  hasBody = false,
  upgrade?: string,
): RequestHead {
  return { method, target, peer, headers, notable: headers, cookie: cookieOf(headers), hasBody, upgrade }
}

/** Classifies a GET for a URL. Undefined if it is not an http(s) URL. */
export function classifyUrl(rules: Rules, url: string, headers: Fields = []): Ask | undefined {
  const parts = splitUrl(url)
  return (
    parts &&
    classify(
      rules,
      headWith('GET', parts.target, { address: NOBODY, secure: parts.secure }, [
        'Host',
        parts.host,
        ...headers,
      ]),
    )
  )
}

/** Classifies a GET for a reference, such as a Location, in the answer to `ask`. */
export function askAt(ask: Ask, reference: string | undefined): Ask | undefined {
  const url = reference === undefined ? null : URL.parse(reference, urlOf(ask))
  return url ? classifyUrl(ask.rules, url.href) : undefined
}

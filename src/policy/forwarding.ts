import { isIP } from 'node:net'
import { SURROGATE_NAME } from './directives.js'
import { dashed, eachField, field, without } from './fields.js'
import { remembering } from './memo.js'
import { type Ask, NOBODY, type RequestHead } from './request.js'
import type { Rules } from './rules.js'

/** Proxy Cache Purge tags its pages only once it sees the `vhp` member. */
const CAPABILITY = `${SURROGATE_NAME}="Surrogate/1.0", vhp="Surrogate/1.0 tags/1"`

const anyOf = (...patterns: string[]) => new RegExp(`^(?:${patterns.join('|')})$`)

const PROXY_CLAIM = anyOf('forwarded', 'x-forwarded(?:-.*)?', 'x-real-ip')

/** Headers that applications read to learn their own URL, scheme or method (rule 6). */
const STEERING = anyOf(
  'forwarded|x-forwarded(?:-.*)?|x-original-(?:url|uri|host|method|proto)|x-rewrite-url|x-host|x-http-host-override',
  'x-(?:http-)?method(?:-override)?|cf-visitor|cloudfront-forwarded-proto|front-end-https|x-url-scheme|x-scheme',
  'https|x-https|x-ssl|x-proto|x-arr-ssl|fastly-ssl|proxy|surrogate-capability',
)

/** Headers that say who or where the visitor is. */
const NAMING = anyOf(
  '(?:x-)?(?:real|client|true-client|cluster-client|originating|remote|proxyuser)-(?:ip|addr)|forwarded-for',
  '(?:cf|do)-connecting-ip(?:v6)?|cf-pseudo-ipv4|(?:fastly|fly|x-sucuri|incap|x-azure)-client-?ip',
  'x-original-forwarded-for|x-envoy-external-address|x-appengine-(?:user-ip|region|city.*)',
  'cf-ip.*|cf-(?:region.*|postal-code|metro-code|timezone)|cloudfront-viewer-.*|x-vercel-ip-.*',
  '(?:x-)?geo(?:ip)?-.*|.*country(?:-?code|-name)?|x-akamai-edgescape',
)

/** Headers that ask for something other than the whole page, as it is. */
const PARTIAL = anyOf('range|if-.*|accept-encoding|cache-control|pragma|expect|content-length|max-forwards')

/** Headers that choose the key, which another spelling must not smuggle past it. */
const KEYED = anyOf('host|cookie|accept(?:-.*)?|user-agent|content-type|sec-ch-.*')

const sharingOf = remembering((lowerName) => {
  const name = dashed(lowerName)
  if (STEERING.test(name) || PARTIAL.test(name) || (name !== lowerName && KEYED.test(name))) return 'never'
  return NAMING.test(name) ? 'names-visitor' : 'always'
})

/** Whether a shared fetch leaves this header out. */
export function isUnshared(lowerName: string, { anonymous, rules, head }: Ask): boolean {
  const sharing = sharingOf(lowerName)
  if (sharing !== 'names-visitor') return sharing === 'never'
  return anonymous || (PROXY_CLAIM.test(dashed(lowerName)) && !rules.isTrustedProxy(head.peer.address))
}

/** The addresses that a request was relayed for, as its X-Forwarded-For names them, nearest last. */
export function relayedFor(head: RequestHead): string[] {
  return field(head.headers, 'x-forwarded-for')?.match(/[^\s,]+/g) ?? []
}

/** The nearest address that is not a trusted proxy. */
export function visitorAddress(rules: Rules, head: RequestHead): string {
  let address = head.peer.address
  const chain = relayedFor(head)
  while (rules.isTrustedProxy(address) && isIP(chain.at(-1) ?? '')) address = chain.pop() as string
  return address
}

/** What a shared fetch keeps of the visitor's headers (rules 2, 6, 7 and 8). */
export function shareableHeaders(ask: Ask): string[] {
  // One line for each name, so that the origin reads the same value as the key did.
  const lines = new Map<string, [name: string, value: string]>()
  eachField(ask.head.headers, (lowerName, value, name) => {
    if (lowerName === 'host' || lowerName === 'cookie' || isUnshared(lowerName, ask)) return
    const before = lines.get(lowerName)?.[1]
    lines.set(lowerName, [name, before ? `${before}, ${value}` : value])
  })
  const headers = ['Host', ask.host]
  for (const [name, value] of lines.values()) headers.push(name, value)
  if (ask.varyingCookies) headers.push('Cookie', ask.varyingCookies)
  return headers
}

/** The headers of a fetch whose answer may be shared. */
export function sharedHeaders(ask: Ask): string[] {
  const headers = shareableHeaders(ask)
  headers.push('X-Forwarded-For', ask.anonymous ? NOBODY : visitorAddress(ask.rules, ask.head))
  headers.push('X-Forwarded-Proto', ask.scheme, 'X-Forwarded-Host', ask.host)
  headers.push('Surrogate-Capability', CAPABILITY, 'Accept-Encoding', 'identity', 'Via', '1.1 herdgate')
  return headers
}

/**
 * The headers of a request that goes to the origin as sent. There is no Via: on seeing one, nginx stops
 * compressing, and nothing else would compress a logged-in visitor's pages.
 */
export function passHeaders(ask: Ask): string[] {
  const { head } = ask
  const trusted = ask.rules.isTrustedProxy(head.peer.address)
  const headers = without(head.headers, (name) => {
    if (name === 'expect' || name === 'x-forwarded-for' || name === 'x-forwarded-proto') return true
    const spelled = dashed(name)
    return (!trusted || spelled !== name) && PROXY_CLAIM.test(spelled)
  })
  const chain = trusted ? field(head.headers, 'x-forwarded-for') : undefined
  headers.push('X-Forwarded-For', chain ? `${chain}, ${head.peer.address}` : head.peer.address)
  headers.push('X-Forwarded-Proto', ask.scheme, 'Surrogate-Capability', CAPABILITY)
  if (ask.host && field(headers, 'x-forwarded-host') === undefined) headers.push('X-Forwarded-Host', ask.host)
  return headers
}

/** Whether the request as sent tells the origin no more than a shared fetch would, so its answer may be stored. */
export function isPlain(ask: Ask): boolean {
  if (ask.head.method !== 'GET' || ask.anonymous || ask.target !== ask.head.target) return false
  if (ask.head.cookie !== ask.varyingCookies) return false
  let plain = true
  eachField(ask.head.headers, (name, value) => {
    if (name === 'host') plain &&= value === ask.host
    else if (name !== 'x-forwarded-proto' && !PARTIAL.test(name)) plain &&= !isUnshared(name, ask)
  })
  return plain
}

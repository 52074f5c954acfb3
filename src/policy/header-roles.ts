import { dashed } from '../http/fields.js'
import { remembering } from '../memo.js'

/** What a request header can do to a page, which decides whether a shared fetch may carry it (rule 6). */
export type HeaderRole =
  /** Herdgate states it afresh from the key. */
  | 'restated'
  /** Applications read it to learn their own URL, scheme or method. */
  | 'steering'
  /** It asks for something other than the whole page as it is. */
  | 'partial'
  /** It says who or where the visitor is. */
  | 'naming'
  /** It has `_` or `.` in its name, so PHP would take it for another header. */
  | 'respelled'
  | 'other'

const anyOf = (...patterns: string[]) => new RegExp(`^(?:${patterns.join('|')})$`)

const ROLES: [HeaderRole, RegExp][] = [
  ['restated', anyOf('host|cookie|x-forwarded-(?:for|proto|host)|surrogate-capability|herdgate-.*')],
  [
    'steering',
    anyOf(
      'forwarded|x-forwarded(?:-.*)?|x-original-(?:url|uri|host|method|proto)|x-rewrite-url|x-host',
      'x-http-host-override|x-(?:http-)?method(?:-override)?|cf-visitor|cloudfront-forwarded-proto',
      'front-end-https|x-url-scheme|x-scheme|https|x-https|x-ssl|x-proto|x-arr-ssl|fastly-ssl|proxy',
    ),
  ],
  ['partial', anyOf('range|if-.*|accept-encoding|cache-control|pragma|expect|content-length|max-forwards')],
  [
    'naming',
    anyOf(
      '(?:x-)?(?:real|client|true-client|cluster-client|originating|remote|proxyuser)-(?:ip|addr)|forwarded-for',
      '(?:cf|do)-connecting-ip(?:v6)?|cf-pseudo-ipv4|(?:fastly|fly|x-sucuri|incap|x-azure)-client-?ip',
      'x-original-forwarded-for|x-envoy-external-address|x-appengine-(?:user-ip|region|city.*)',
      'cf-ip.*|cf-(?:region.*|postal-code|metro-code|timezone)|cloudfront-viewer-.*|x-vercel-ip-.*',
      '(?:x-)?geo(?:ip)?-.*|.*country(?:-?code|-name)?|x-akamai-edgescape',
    ),
  ],
]

export const roleOf = remembering((lowerName): HeaderRole => {
  if (dashed(lowerName) !== lowerName) return 'respelled'
  return ROLES.find(([, names]) => names.test(lowerName))?.[0] ?? 'other'
})

const PROXY_CLAIM = anyOf('forwarded', 'x-forwarded(?:-.*)?', 'x-real-ip')

/** Whether only a trusted proxy may send this header. */
export const isProxyClaim = remembering((lowerName) => PROXY_CLAIM.test(dashed(lowerName)))

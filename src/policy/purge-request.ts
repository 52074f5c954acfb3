import { field } from './fields.js'
import { relayedFor } from './forwarding.js'
import type { Ask, RequestHead } from './request.js'
import type { Rules } from './rules.js'
import { addressOf, encodedTarget, hostnameOf, readTarget, splitUrl } from './target.js'

interface PurgeScope {
  addresses?: string[]
  prefixes?: string[]
  tags?: string[]
}

export function splitTags(value: string | undefined): string[] {
  return value?.match(/[^\s,|]+/g) ?? []
}

/** Whether this is a purge in one of the plugins' dialects, which is never forwarded (rule 20). */
export function isPurge(rules: Rules, { method, target }: RequestHead): boolean {
  if (method === 'PURGE') return true
  const { purgePath } = rules.source
  return (
    method === 'GET' &&
    purgePath !== undefined &&
    target.startsWith(purgePath) &&
    target[purgePath.length] === '/'
  )
}

/** The first address that took part in the request and is not allowed to purge. */
export function forbiddenPurger(rules: Rules, head: RequestHead): string | undefined {
  const forwarded = [...(field(head.headers, 'forwarded') ?? '').matchAll(/\bfor="?\[?([^\s";,\]]*)/gi)]
  const realIp = field(head.headers, 'x-real-ip')
  const named = [
    ...relayedFor(head),
    ...forwarded.map(([, address = '']) => address),
    ...(realIp ? [realIp] : []),
  ]
  return [head.peer.address, ...named].find((address) => !rules.mayPurge(address))
}

function addressFor(rules: Rules, host: string, target: string): string {
  const hostname = hostnameOf(host) ?? ''
  return addressOf(hostname, readTarget(rules, host, hostname, target).target)
}

/** What a plugin's request asks to purge. A closing `.*` is a literal prefix: no pattern is ever run. */
export function purgeScope({ rules, head, host }: Ask): PurgeScope {
  const tags = splitTags(field(head.headers, 'x-cache-tags-pattern'))
  if (tags.length > 0) return { tags }
  const absolute = splitUrl(head.target)
  const site = absolute?.host ?? host
  const sent = absolute?.target ?? head.target
  const target = head.method === 'GET' ? sent.slice(rules.source.purgePath?.length) : sent
  const wildcard = /\.?\*$/.exec(target)
  if (!wildcard) return { addresses: [addressFor(rules, site, target)] }
  return { prefixes: [addressOf(hostnameOf(site) ?? '', target.slice(0, wildcard.index) || '/')] }
}

/** The address for a URL, or for a bare path on every host. Undefined if the text is neither. */
export function addressOfText(rules: Rules, text: string): string | undefined {
  if (text.startsWith('/')) return addressFor(rules, '', encodedTarget(text))
  const url = splitUrl(text)
  return url && addressFor(rules, url.host, url.target)
}

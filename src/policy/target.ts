import { posix } from 'node:path'
import type { PassReason } from './reasons.js'
import { percentDecoded, phpName, type Route, type Rules } from './rules.js'

/** Why a request must go to the origin, and the names to blame. */
export interface Objection {
  reason: PassReason
  names: string[]
  changesState: boolean
}

export interface Target {
  /** The target as sent, less ignored parameters. */
  target: string
  /** The ignored parameters, as sent. */
  removedQuery: string
  route: Route | undefined
  objection: Objection | undefined
}

export function pathOf(target: string): string {
  const mark = target.indexOf('?')
  return mark < 0 ? target : target.slice(0, mark)
}

export function nameOf(pair: string): string {
  const equals = pair.indexOf('=')
  return equals < 0 ? pair : pair.slice(0, equals)
}

/** The target with its parameters' values left out, fit for a log or a dashboard. */
export function withoutValues(target: string): string {
  const path = pathOf(target)
  if (path === target) return target
  const pairs = target.slice(path.length + 1).split('&')
  // A parameter with no value may itself be a token.
  return `${path}?${pairs.map((pair) => (pair.includes('=') ? `${nameOf(pair)}=` : '')).join('&')}`
}

/** A longer path passes unmatched: a glob with several `**` can take a power of its length. */
const MAX_PATH_BYTES = 2048

const RESPELLED = /[%\\;]|\/[./]/

/** The paths that this one may be taken for: web servers follow `..`, each in its way, and WordPress does not. */
function spellingsOf(path: string): string[] {
  if (!RESPELLED.test(path)) return [path]
  const decoded = percentDecoded(percentDecoded(path))
    .replaceAll('\\', '/')
    .replace(/;[^/]*/g, '')
  if (!decoded.includes('/.')) return [posix.normalize(decoded)]
  const unmerged = posix.normalize(decoded.replace(/\/(?=\/)/g, '/\0')).replaceAll('/\0', '/')
  return [decoded, unmerged, decoded.replace(/\/\.\.?(?=\/|$)/g, '/_')].map(posix.normalize)
}

function objectToPath(rules: Rules, spellings: string[]): Objection | undefined {
  for (const path of spellings) {
    const changing = rules.statePath?.exec(path)
    const found = changing ?? rules.personalPath?.exec(path)
    if (found)
      return { reason: 'path', names: [(found[1] as string).toLowerCase()], changesState: Boolean(changing) }
  }
  return undefined
}

function objectToParameter(rules: Rules, pair: string): Objection | undefined {
  const name = nameOf(pair)
  const kind = rules.parameterKind(name)
  if (kind === 'personal' || kind === 'changesState') {
    return { reason: 'parameter', names: [name], changesState: kind === 'changesState' }
  }
  const { pathParameters } = rules.source
  const filedAs = /^\w*$/.test(name) ? name : phpName(name)
  if (!Object.hasOwn(pathParameters, filedAs)) return undefined
  return objectToPath(rules, spellingsOf(`${pathParameters[filedAs]}/${pair.slice(name.length + 1)}`))
}

/** Of two objections the first stands, unless only the second knows that the request changes state. */
export function stronger(first: Objection | undefined, second: Objection | undefined): Objection | undefined {
  return first && (first.changesState || !second?.changesState) ? first : second
}

function findRoute(rules: Rules, host: string, hostname: string, path: string, form: 'exact' | 'loose') {
  for (const compiled of rules.routes) {
    if (compiled[form].test(path) && compiled.matchesHost(host, hostname)) return compiled.route
  }
  return undefined
}

export function readTarget(rules: Rules, host: string, hostname: string, sent: string): Target {
  const path = pathOf(sent)
  const spellings = spellingsOf(path)
  let objection = objectToPath(rules, spellings)
  const overlong = path.length > MAX_PATH_BYTES
  if (overlong) objection ??= { reason: 'odd-target', names: [], changesState: false }
  let route = overlong ? undefined : findRoute(rules, host, hostname, path, 'exact')
  if (rules.hasPassRoutes && !overlong) {
    for (const spelling of spellings) {
      const respelled = findRoute(rules, host, hostname, spelling, 'loose')
      if (respelled?.cache === false) route = respelled
    }
    if (route?.cache === false) objection ??= { reason: 'route', names: [route.path], changesState: false }
  }
  if (path === sent) return { target: sent, removedQuery: '', route, objection }

  const kept: string[] = []
  const removed: string[] = []
  for (const pair of sent.slice(path.length + 1).split('&')) {
    if (rules.parameterKind(nameOf(pair)) === 'ignore') removed.push(pair)
    else {
      kept.push(pair)
      objection = stronger(objection, objectToParameter(rules, pair))
    }
  }
  const target = kept.length > 0 ? `${path}?${kept.join('&')}` : path
  return { target, removedQuery: removed.join('&'), route, objection }
}

const ESCAPABLE = /[%\x80-\xff]/

/** What a purge knows a page by: no scheme, no port, and one spelling for each escape. */
export function addressOf(hostname: string, target: string): string {
  if (!ESCAPABLE.test(target)) return hostname + target
  const upper = (escaped: string) =>
    (escaped.length === 1 ? `%${escaped.charCodeAt(0).toString(16)}` : escaped).toUpperCase()
  return hostname + target.replace(/%[\da-f]{2}|[\x80-\xff]/gi, upper)
}

const HOST = /^(?:[a-z\d_][a-z\d._~-]{0,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/

/** The name in a lower-case Host, without its port or closing dot; undefined if the Host is invalid. */
export function hostnameOf(host: string): string | undefined {
  if (!HOST.test(host)) return undefined
  const colon = host.lastIndexOf(':')
  const hasPort = colon >= 0 && !host.endsWith(']')
  if (hasPort && Number(host.slice(colon + 1)) > 65535) return undefined
  const name = hasPort ? host.slice(0, colon) : host
  return name.endsWith('.') ? name.slice(0, -1) : name
}

/** Splits an http(s) URL without rewriting its path, as `new URL()` would. Other text is percent-encoded. */
export function splitUrl(url: string): { secure: boolean; host: string; target: string } | undefined {
  const [, scheme, authority, rest = ''] = /^(https?):\/\/([^/?#\\]+)([^#]*)/i.exec(url.trim()) ?? []
  const host = authority && URL.parse(`${scheme}://${authority}`)?.host
  if (!host || !hostnameOf(host)) return undefined
  return {
    secure: scheme?.length === 5,
    host,
    target: encodedTarget(rest.startsWith('/') ? rest : `/${rest}`),
  }
}

export function encodedTarget(typed: string): string {
  return Buffer.from(typed)
    .toString('latin1')
    .replace(/[^!-~]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`)
}

// What a request to the origin is for, in the names that an owner would look for. None holds a parameter's value.
import { field } from '../http/fields.js'
import type { Form } from '../http/form.js'
import { remembering } from '../memo.js'
import { urlOf } from '../policy/key.js'
import { isBypass } from '../policy/reasons.js'
import type { CacheRequest } from '../policy/request.js'
import { pathOf, withoutValues } from '../policy/target.js'
import type { BypassCause, Cost } from './costs.js'
import { looksSecret, maskedPath, maskedQuery } from './masking.js'

export interface Purpose {
  request: CacheRequest
  /** Set if the answer is for one visitor alone. */
  unsharedReason?: string
  /** The request's body, if that is a small form. */
  form?: Form
  /** Set by `ownLabelOf`. */
  label?: CostLabel
}

export type CostLabel = Pick<Cost, 'kind' | 'name' | 'cause'>

const MAX_NAME = 200
const MAX_NAMES = 8
const MAX_ROUTE_SEGMENTS = 5

const CALL = /[?&](?:wc-ajax|rest_route)=|\/wp-json\/|\/(?:admin-ajax|wp-cron|xmlrpc)\.php/
/** A segment of a route that is an id or a token. */
const VARIABLE = /^\d+$|\d{4}|[^\w.-]|.{32}/
/** The first test spares a browser the second. Cubot is a phone. */
const MAY_BE_CRAWLER = /bot|crawl|spider|slurp|externalhit|externalagent|-user\b/i
const CRAWLER =
  /(?:^|[\s;(])((?!cubot)[a-z\d-]{0,30}?(?:bot|crawler|spider|slurp|externalhit|externalagent|-user)[a-z-]{0,20})/i

const actionText = (action = '') => (/^[\w.-]{1,80}$/.test(action) ? action : '(no action)')

const routeText = (route: string) =>
  route
    .split('/')
    .filter(Boolean)
    .slice(0, MAX_ROUTE_SEGMENTS)
    .map((segment) => (VARIABLE.test(segment) || looksSecret(segment) ? '*' : segment))
    .join('/')

export function callOf({ request: { head }, form }: Purpose): string | undefined {
  if (!CALL.test(head.target)) return undefined
  const path = pathOf(head.target)
  const query = new URLSearchParams(head.target.slice(path.length))
  const shopAction = query.get('wc-ajax')
  if (shopAction !== null) return `wc-ajax: ${actionText(shopAction)}`
  if (path.endsWith('/admin-ajax.php')) {
    // In PHP's $_REQUEST the body's value replaces the query's.
    const posted = form?.fields.findLast(([name]) => name === 'action')?.[1]
    return `admin-ajax.php: ${actionText(posted ?? query.get('action') ?? undefined)}`
  }
  const route = query.get('rest_route') ?? /\/wp-json\/(.*)/.exec(path)?.[1]
  if (route !== undefined) return `REST: ${head.method} /${routeText(route)}`
  return /(?:wp-cron|xmlrpc)\.php$/.exec(path)?.[0]
}

/** By its own word, since a name is all that robots.txt needs. */
const crawlerIn = remembering((agent) => (MAY_BE_CRAWLER.test(agent) && CRAWLER.exec(agent)?.[1]) || '')

const crawlerOf = ({ head }: CacheRequest) =>
  crawlerIn(field(head.headers, 'user-agent')?.slice(0, 500) ?? '')

/** Pages that are never shared add up whatever their ids. */
const pathNameOf = ({ key, bypass }: CacheRequest) =>
  bypass ? pathWithoutIds(pathOf(key.target)) : maskedPath(key.target, false)

/** Unlike the shared pages, of which each is built seldom, the same few come all the time. */
const pathWithoutIds = remembering((path) => maskedPath(path, true))

const maskedUrlOf = ({ url, key: { scheme, host, target } }: CacheRequest, path: string) =>
  (path === target ? url : urlOf({ scheme, host, target: path + maskedQuery(target) })).slice(0, MAX_NAME)

function causeOf({ request, unsharedReason: reason }: Purpose, path: string): BypassCause | undefined {
  if (!isBypass(reason)) return undefined
  const names = request.bypass?.reason === reason ? request.bypass.names : []
  return {
    reason,
    names: names.slice(0, MAX_NAMES).map((name) => name.slice(0, MAX_NAME / 2)),
    path: path.slice(0, MAX_NAME),
  }
}

/** For the health, which must name the very page. */
export const pageNameOf = ({ url }: CacheRequest): string => withoutValues(url).slice(0, MAX_NAME)

/** Its page or its call. */
export function ownLabelOf(purpose: Purpose): CostLabel {
  if (purpose.label) return purpose.label
  const { request } = purpose
  const path = pathNameOf(request)
  const [call, cause] = [callOf(purpose), causeOf(purpose, path)]
  purpose.label = call
    ? { kind: 'call', name: call.slice(0, MAX_NAME), cause }
    : { kind: 'page', name: maskedUrlOf(request, path), cause }
  return purpose.label
}

/** The costs that a request's time counts towards. */
export function labelsOf(purpose: Purpose): CostLabel[] {
  const own = ownLabelOf(purpose)
  const { cause } = own
  const crawler = crawlerOf(purpose.request)
  const labels = [own]
  if (cause) labels.push({ kind: 'bypass', name: [cause.reason, ...cause.names.toSorted()].join(' '), cause })
  if (crawler) labels.push({ kind: 'crawler', name: crawler })
  return labels
}

import { type Advice, adviceFor, type Cause } from '../admin/advice.js'
import { field, without } from '../policy/fields.js'
import { isDenied, isFailure, judgeResponse, type Lifetime } from '../policy/lifetime.js'
import { isPurge } from '../policy/purge-request.js'
import { lifetimeSources } from '../policy/reasons.js'
import { type Ask, keyOf, wishOf } from '../policy/request.js'
import type { Route } from '../policy/rules.js'
import { nameOf, pathOf } from '../policy/target.js'
import { varyNames } from '../policy/vary.js'
import type { Probed } from './probe.js'

/** Whether the page is shared and why. `shared` is null while that depends on an answer that is not at hand. */
export interface Decision extends Advice {
  shared: boolean | null
  /** The name that Cache-Status, the log and the metrics use. */
  reason: string
  /** The cookies, parameters or headers responsible. */
  names?: string[]
  lifetime?: Lifetime
}

export interface RequestSide {
  key: string
  route: (Route & { index: number }) | null
  ignored: { query: string[]; cookies: string[] }
}

export interface ResponseSide {
  status: number
  buildMs: number
  /** Those that bear on sharing. */
  headers: Record<string, string>
  setsCookies: string[]
  vary: string[]
}

const TELLING_HEADERS = [
  'cache-control',
  'cdn-cache-control',
  'surrogate-control',
  'x-accel-expires',
  'expires',
  'pragma',
  'age',
  'last-modified',
  'location',
]

const EXCEPTIONS: Partial<Record<Ask['mayUse'], string>> = {
  static: ' It may still be served a stored static file.',
  public: ' It may still share a page that the origin calls public.',
}

/** The names, never the values, of the cookies that an answer sets. */
export function cookiesSet({ headers }: Probed): string[] {
  const lines = without(headers, (name) => name !== 'set-cookie').filter((_, at) => at % 2 === 1)
  return [...new Set(lines.map((line) => /^[^=;]*(?==)/.exec(line)?.[0].trim() || '(no name)'))]
}

export function requestSide(ask: Ask): RequestSide {
  const cookies = ask.head.cookie.split(';').map((pair) => nameOf(pair).trim())
  return {
    key: keyOf(ask),
    route: ask.route ? { index: ask.rules.source.routes.indexOf(ask.route), ...ask.route } : null,
    ignored: {
      query: ask.removedQuery.split('&').filter(Boolean).map(nameOf),
      cookies: cookies.filter((name) => name !== '' && ask.rules.cookieKind(name) === 'ignore'),
    },
  }
}

function refusal(ask: Ask, reason: Cause['reason'], names: string[] = []): Decision {
  return { shared: false, reason, names, ...adviceFor({ reason, name: names[0], path: pathOf(ask.target) }) }
}

/** Set if the request alone settles it. Such a request must not be sent: it may place an order. */
export function decideByRequest(ask: Ask): Decision | undefined {
  if (isPurge(ask.rules, ask.head))
    return { shared: false, reason: 'purge', explanation: 'This is a purge, which Herdgate answers itself.' }
  if (ask.objection) {
    const decision = refusal(ask, ask.objection.reason, ask.objection.names)
    return { ...decision, explanation: decision.explanation + (EXCEPTIONS[ask.mayUse] ?? '') }
  }
  if (wishOf(ask) !== 'no-store') return undefined
  const decision = refusal(ask, 'request-no-store')
  return {
    ...decision,
    explanation: `${decision.explanation} It is still served a page that is already stored.`,
  }
}

export function decideByAnswer(ask: Ask, answer: Probed): Decision {
  const verdict = judgeResponse(ask, answer)
  const { status } = answer
  if (verdict.kind !== 'share' && isFailure(status)) {
    const explanation = 'The origin failed. Visitors get a stale copy if one is allowed, or else the error.'
    return { shared: false, reason: 'origin-error', explanation }
  }
  if (verdict.kind === 'refuse' && isDenied(ask, status)) {
    const explanation =
      'The origin refuses a fetch that names no visitor, so each visitor asks for themselves.'
    return { shared: false, reason: verdict.reason, explanation }
  }
  if (verdict.kind !== 'share')
    return refusal(ask, verdict.reason, verdict.reason === 'set-cookie' ? cookiesSet(answer) : [])
  if (answer.tooLarge) return refusal(ask, 'too-large')
  const { lifetime } = verdict
  return { shared: true, reason: lifetime.source, explanation: lifetimeSources[lifetime.source], lifetime }
}

export function responseSide(answer: Probed): ResponseSide {
  const { status, buildMs, headers } = answer
  const telling = TELLING_HEADERS.map((name) => [name, field(headers, name)]).filter(([, value]) => value)
  return {
    status,
    buildMs,
    headers: Object.fromEntries(telling),
    setsCookies: cookiesSet(answer),
    vary: varyNames(headers),
  }
}

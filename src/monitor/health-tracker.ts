import { type Health, healthOf, isOutage } from './health.js'
import { LONG_WAIT_MS, type OriginFailure, type OriginSigns, SLOW_MS, type Unanswered } from './reading.js'

/** A request that has waited this long after slow answers shows that they go on. */
const STILL_SLOW_MS = 1000
/** Longer than a slow page takes. */
const HUNG_MS = 10_000
/** Fewer that hang while others are answered are exports and the like. */
const LEAST_HUNG = 3
/** For how long a failure counts that nothing has confirmed or disproved since. */
const EVIDENCE_MS = 60_000
/** So many pages that fail, with no success between, are the origin's fault and not their own. */
const FAILED_PAGES = 3
const GATEWAY_ERRORS = 3
const PAGE_REMEMBERED_MS = 30_000
/** Trouble that comes and goes is shown for this long, so that the alarm does not blink. */
const HOLD_MS = 5000
const LEAST_LEFT = 3
const MAX_FAILURES = 500
const PAGES_NAMED = 3
/** Pages that fail for so many of the visitors are an emergency. */
const GRAVE_ERROR_SHARE = 0.05

const STORED_PAGES_COVER = 'Stored pages are served where that is allowed. Do not purge.'

const FAILURE_TEXTS: Record<string, string> = {
  'origin-timeout': 'no answer in time',
  'origin-broke': 'an answer that broke off',
  'origin-unreachable': 'no connection',
  'root-unreadable': "the site's folder unreadable",
  'incomplete-page': 'an empty or unfinished page',
}

/** What the governor and the visitors show of the origin's load, over the last few seconds. */
export interface Pressure {
  queued: number
  turnedAway: number
  left: number
  /** Those of them whose wait was long. */
  leftLate: number
  fetches: number
  /** The share of answers that were error pages. */
  errorShare: number
}

const textOf = ({ reason, status }: OriginFailure) => FAILURE_TEXTS[reason] ?? `error ${status}`
const isGatewayError = ({ status }: OriginFailure) => status === 502 || status === 504
/** A request that times out had hung long before, and any answer since then is the later news. */
const beganAt = ({ reason, at, sentAt }: OriginFailure) => (reason === 'origin-timeout' ? sentAt : at)
const requests = (count: number) => `${count.toLocaleString('en')} request${count === 1 ? '' : 's'}`
const seconds = (ms: number) => `${Math.round(ms / 1000)} s`
const nameOf = ({ call, page }: Unanswered) => call ?? page
const oldestOf = (waiting: Unanswered[]) => waiting.toSorted((a, b) => a.since - b.since)[0]
/** A server may take a connection and still fail the handshake. */
const needsHandshake = (url: string) => url.startsWith('https:')

/** Works out one site's health, from what is waiting as well as from what has finished. */
export class HealthTracker {
  /** When a request last went to the origin, and when one last got an answer or failed. */
  askedAt = -Infinity
  settledAt = -Infinity
  troubledPage: string | undefined
  readonly #servers: string[]
  /** Those that refused a check's connection, and those that have been failing requests. */
  #refusing: string[] = []
  #dropped: string[] = []
  #isKnown = false
  #heardAt = -Infinity
  /** The failures since the origin last answered well. */
  #streak: OriginFailure[] = []
  #workedAt = -Infinity
  /** By page, latest last: how often it has failed since it began to, and whether it has worked since the last time. */
  readonly #failing = new Map<string, { last: OriginFailure; count: number; isMended: boolean }>()
  #unanswered: Unanswered[] = []
  /** For each recent reading, by how many its slow answers outnumbered its quick ones. */
  #paces: { at: number; lead: number }[] = []
  #queuedSince = Infinity
  #overload: { at: number; summary: string } | undefined
  #wasOutage = false
  #outageEndedAt = -Infinity

  constructor(servers: string[]) {
    this.#servers = servers
  }

  get serversDown(): string[] {
    return this.#servers.filter((url) => this.#refusing.includes(url) || this.#dropped.includes(url))
  }

  /** Whether the origin is down in a way that a bare connection would show the end of. */
  get isRefusingConnections(): boolean {
    if (this.#refusing.length === this.#servers.length) return true
    return this.#lastFailure?.reason === 'origin-unreachable' && !this.#servers.some(needsHandshake)
  }

  /** Of visitors: optional calls and refreshes are meant to wait. */
  get #hasQueue(): boolean {
    return this.#queuedSince < Infinity
  }

  get #lastFailure(): OriginFailure | undefined {
    return this.#streak.at(-1)
  }

  observe(signs: OriginSigns): void {
    const { failures, working } = signs
    const workedAt = new Map(working.toSorted(([, a], [, b]) => a - b))
    if (failures.length + working.length > 0) {
      this.#isKnown = true
      this.#dropped = signs.serversDown
      // A request has the later news.
      this.#refusing = []
    }
    this.askedAt = Math.max(this.askedAt, signs.askedAt)
    this.#heardAt = Math.max(this.#heardAt, signs.heardAt)
    this.#unanswered = signs.unanswered
    this.#queuedSince = signs.queuedSince
    this.#paces = this.#paces.filter(({ at }) => signs.readAt - at < HOLD_MS)
    const lead = signs.slowAnswers - signs.quickAnswers
    if (lead !== 0) this.#paces.push({ at: signs.readAt, lead })
    for (const failure of failures)
      if (failure.reason !== 'origin-unreachable' && failure.sentAt >= this.#outageEndedAt)
        this.#blamePage(failure)
    for (const [page, failing] of this.#failing)
      failing.isMended ||= (workedAt.get(page) ?? 0) > failing.last.at
    this.#workedAt = Math.max(this.#workedAt, ...workedAt.values())
    this.settledAt = Math.max(this.settledAt, this.#workedAt, failures.at(-1)?.at ?? -Infinity)
    this.#streak = [...this.#streak, ...failures]
      .filter((failure) => beganAt(failure) > this.#workedAt)
      .slice(-MAX_FAILURES)
    this.troubledPage = failures.at(-1)?.page ?? oldestOf(signs.unanswered)?.page ?? this.troubledPage
  }

  /** A check that began at `startedAt` has found which servers take no connection. */
  connected(refusing: string[], startedAt: number): void {
    if (this.settledAt > startedAt) return
    const wasRefusing = this.isRefusingConnections
    this.#isKnown = true
    if (wasRefusing && refusing.length < this.#servers.length) {
      this.#streak = []
      this.#dropped = []
    }
    // One that took connections all along has failed in some other way, which only a request can disprove.
    this.#dropped = this.#dropped.filter(
      (url) => !refusing.includes(url) && startedAt - this.settledAt < EVIDENCE_MS,
    )
    this.#refusing = refusing
  }

  /** For an origin that is not checked, whose last failure would else stand for ever. */
  forgetOldFailures(now: number): void {
    if (now - this.settledAt < EVIDENCE_MS) return
    if (this.#streak.length > 0) this.#isKnown = false
    this.#streak = []
    this.#dropped = []
  }

  /** A check has had a good answer. */
  answered(now: number): void {
    this.#heardAt = now
    this.#workedAt = now
    this.#streak = []
    this.#dropped = []
  }

  health(pressure: Pressure, now: number): Health {
    const health =
      this.#outage(pressure, now) ??
      this.#overloaded(pressure, now) ??
      this.#silent(now) ??
      this.#mostlySlow(now) ??
      this.#partlyHung(now) ??
      this.#serverDown()
    const isOut = health !== undefined && isOutage(health)
    // The pages that failed meanwhile were not to blame.
    if (this.#wasOutage && !isOut) {
      this.#failing.clear()
      this.#outageEndedAt = now
    }
    this.#wasOutage = isOut
    return health ?? this.#pageFailing(pressure, now) ?? this.#healthy()
  }

  #blamePage(last: OriginFailure): void {
    const count = (this.#failing.get(last.page)?.count ?? 0) + 1
    this.#failing.delete(last.page)
    this.#failing.set(last.page, { last, count, isMended: false })
    const [oldest = ''] = this.#failing.keys()
    if (this.#failing.size > MAX_FAILURES) this.#failing.delete(oldest)
  }

  /** One that the origin has since overtaken with another answer is slow by itself, and says nothing of the rest. */
  #silence(now: number) {
    const waiting = this.#unanswered.filter(({ since }) => since >= this.#heardAt)
    const oldest = oldestOf(waiting)
    const ms = oldest ? now - oldest.since : 0
    return oldest && ms >= SLOW_MS ? { ms, name: nameOf(oldest), count: waiting.length } : undefined
  }

  #outage({ queued }: Pressure, now: number): Health | undefined {
    const last = this.#lastFailure
    const subject = this.#servers.join(', ')
    if (this.isRefusingConnections)
      return healthOf('down', `The server that runs PHP takes no connection. ${STORED_PAGES_COVER}`, subject)
    if (last?.reason === 'origin-unreachable')
      return healthOf(
        'down',
        `No secure connection to it can be made. The log says why. ${STORED_PAGES_COVER}`,
        subject,
      )
    const silence = this.#silence(now)
    // A few slow pages are no outage, unless they keep everyone else out.
    if (silence && (this.#hasQueue || (silence.count > 1 && silence.ms >= HUNG_MS))) {
      const waiting = `It has been silent for ${seconds(silence.ms)}, with ${requests(silence.count + queued)} waiting.`
      return healthOf('not-answering', `${waiting} ${STORED_PAGES_COVER}`, subject)
    }
    if (!last) return undefined
    if (last.reason === 'origin-timeout')
      return healthOf('not-answering', `The last request to it timed out. ${STORED_PAGES_COVER}`, subject)
    const pages = new Set(this.#streak.map(({ page }) => page)).size
    if (pages < FAILED_PAGES && this.#streak.filter(isGatewayError).length < GATEWAY_ERRORS) return undefined
    const failed = `Its last ${requests(this.#streak.length)} all failed, the latest for ${last.page} with ${textOf(last)}.`
    return healthOf('failing', `${failed} ${STORED_PAGES_COVER}`, subject)
  }

  #overloaded({ queued, turnedAway, left, leftLate, fetches }: Pressure, now: number): Health | undefined {
    const gaveUp = this.#hasQueue ? left : leftLate
    const waitMs = now - this.#queuedSince
    const facts = [
      waitMs >= LONG_WAIT_MS && `The queue holds ${requests(queued)}, the oldest for ${seconds(waitMs)}.`,
      turnedAway > 0 && `${requests(turnedAway)} got no turn in the last few seconds.`,
      gaveUp >= Math.max(LEAST_LEFT, fetches / 4) &&
        `The visitors of ${requests(gaveUp)} have just given up.`,
    ].filter(Boolean)
    if (facts.length > 0)
      this.#overload = { at: now, summary: ['More is asked of PHP than it can do.', ...facts].join(' ') }
    const overload = this.#overload
    return overload && now - overload.at < HOLD_MS ? healthOf('overloaded', overload.summary) : undefined
  }

  #silent(now: number): Health | undefined {
    const silence = this.#silence(now)
    if (!silence) return undefined
    const summary = `This request has had no answer for ${seconds(silence.ms)}, and no other has had one since.`
    return healthOf('slow', summary, silence.name)
  }

  #mostlySlow(now: number): Health | undefined {
    const oldest = oldestOf(this.#unanswered)
    if (!oldest || now - oldest.since < STILL_SLOW_MS) return undefined
    if (this.#paces.reduce((sum, { lead }) => sum + lead, 0) <= 0) return undefined
    const summary = `Most of its answers now take over ${seconds(SLOW_MS)}, with ${requests(this.#unanswered.length)} waiting.`
    return healthOf('slow', summary, nameOf(oldest))
  }

  #partlyHung(now: number): Health | undefined {
    const hung = this.#unanswered.filter(({ since }) => now - since >= HUNG_MS)
    const named = oldestOf(hung.length >= LEAST_HUNG ? hung : hung.filter(({ isOrder }) => isOrder))
    if (!named) return undefined
    const summary = `It answers others, but has left ${requests(hung.length)} waiting, this one for ${seconds(now - named.since)}.`
    return healthOf('slow', summary, nameOf(named))
  }

  #serverDown(): Health | undefined {
    const down = this.serversDown
    if (down.length === 0 || down.length === this.#servers.length) return undefined
    return healthOf('server-down', 'The other servers take its requests.', down.join(', '))
  }

  #pageFailing({ errorShare }: Pressure, now: number): Health | undefined {
    for (const [page, { last, isMended }] of this.#failing)
      if (now - last.at >= (isMended ? HOLD_MS : PAGE_REMEMBERED_MS)) this.#failing.delete(page)
    const pages = [...this.#failing.values()].reverse().sort((a, b) => b.count - a.count)
    if (!pages[0]) return undefined
    const failures = pages.reduce((sum, { count }) => sum + count, 0)
    const isGrave = errorShare >= GRAVE_ERROR_SHARE
    const effect = isGrave
      ? `Of all answers, ${Math.round(errorShare * 100)}% are now error pages.`
      : 'Visitors get the error unless a stored copy covers it.'
    const health = healthOf(
      'page-failing',
      `${requests(failures)} failed, with ${textOf(pages[0].last)}. ${effect} PHP's error log says why.`,
      pages
        .slice(0, PAGES_NAMED)
        .map(({ last }) => last.page)
        .join(', '),
    )
    return {
      ...health,
      ...(isGrave && { tone: 'bad' }),
      ...(pages.length > 1 && { title: `${pages.length} pages are failing` }),
    }
  }

  #healthy(): Health {
    if (!this.#isKnown)
      return healthOf('unknown', 'Its health will show with the next request that needs it.')
    const hasAnswered = this.#heardAt > -Infinity
    return healthOf(
      'healthy',
      hasAnswered ? 'It is answering.' : 'It takes connections, and has had no request yet.',
    )
  }
}

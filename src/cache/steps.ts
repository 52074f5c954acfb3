// A request's steps, from the store to the answer. `begin` is all that a hit needs; `respond` takes the rest.

import type { Failure } from '../herd/coordinator.js'
import { Priority } from '../herd/priority.js'
import { type Mark, purgedSince } from '../herd/purge.js'
import { isPurge } from '../policy/purge-request.js'
import type { CacheRequest } from '../policy/request.js'
import { anonymous, mustResend } from '../policy/shared-fetch.js'
import { differsOnlyInAccept, isKeyOf } from '../policy/vary.js'
import type { LentPage } from '../store/forms.js'
import { Page } from '../store/page.js'
import { type Answer, errorAnswer } from './answer.js'
import { borrow } from './borrow.js'
import { forwarded } from './cache-status.js'
import type { Client } from './client.js'
import { countAnswer, countHit } from './demand.js'
import { failureAnswer, gatewayErrorPage } from './error-page.js'
import { fetchPage } from './fetch.js'
import { answerFromRoot } from './files.js'
import { type Fill, INCOMPLETE_PAGE } from './fill.js'
import { fillAnswer } from './fill-answer.js'
import {
  type Hit,
  isFreshAt,
  isServableAt,
  type Lookup,
  lookup,
  type Miss,
  mayCover,
  storedFor,
  suitsVisitor,
} from './lookup.js'
import { sendOwn } from './own-request.js'
import { hitAnswer, lentAnswer, pageAnswer, peerAnswer } from './page-answer.js'
import { joinFlight, learnFrom, type PageResult, refresh } from './page-flight.js'
import { answerPurge } from './purge-endpoint.js'
import { recall } from './recall.js'
import type { Site } from './site.js'
import { awaitFlight } from './waiting.js'
import { workFor } from './work.js'

/** A visitor waits again when a flight brings another variant, or a page that is too old for them. */
const MAX_WAITS = 4

/** A visitor's wait for the origin, once it is over. `first` means that the fetch was made from their request. */
interface Waited {
  miss: Miss
  first: boolean
}

/** Where a request stands when it comes to `respond`. A page that was lent has been counted. */
export type Start = Lookup | { kind: 'lent'; answer: Answer } | { kind: 'not-lent'; miss: Miss }

type Step =
  | Start
  | { kind: 'purge' }
  /** The page that came may be shared, though perhaps not with this visitor. */
  | ({ kind: 'shared'; value: Fill | Page } & Waited)
  /** It may not be. `own` is set if it came from this visitor's request. */
  | ({ kind: 'private'; reason: string; own: Fill | undefined } & Waited)
  | ({ kind: 'failed'; failure: Failure; own: Fill | undefined } & Waited)
  | { kind: 'again'; learnedVary?: readonly string[] }
  | { kind: 'done'; answer: Answer }

/** One request on its way through the steps. */
interface Run {
  site: Site
  request: CacheRequest
  client: Client
  askedAt: number
  /** Purges up to this mark were made before the request came. */
  arrivedAt: Mark
  waits: number
}

export const isHit = (found: Step): found is Hit => found.kind === 'hit' || found.kind === 'stale'

/** Looks a request up. A hit is counted and its refresh started, and only sending it is left. */
export function begin(site: Site, request: CacheRequest, now: number): Lookup {
  const found = lookup(site, request, now)
  if (isHit(found)) {
    if (found.needsRefresh) refresh(site, found.page, { request })
    countHit(site, found, now)
  }
  return found
}

/** Answers a request that `begin` found no hit for. Never rejects. */
export async function respond(
  site: Site,
  request: CacheRequest,
  client: Client,
  found: Start,
  askedAt = site.clock.now(),
): Promise<Answer> {
  const run: Run = { site, request, client, askedAt, arrivedAt: site.flights.purges.end, waits: 0 }
  let step: Step = isPurge(request) ? { kind: 'purge' } : found
  const visits = step.kind === 'purge' ? 0 : 1
  site.tally.unanswered += visits
  while (step.kind !== 'done' && step.kind !== 'lent') {
    try {
      const next = take(run, step)
      step = next instanceof Promise ? await next : next
    } catch (err) {
      site.log.error({ err }, 'request failed')
      step = refusal(run, 500, 'internal-error')
    }
  }
  site.tally.unanswered -= visits
  const { answer } = step
  if (step.kind === 'done') countAnswer(site, request, answer.cacheStatus, askedAt, client)
  return answer
}

function take(run: Run, step: Exclude<Step, { kind: 'done' | 'lent' }>): Step | Promise<Step> {
  const { site, request, client } = run
  switch (step.kind) {
    case 'purge':
      return answerPurge(site, request).then(done)
    case 'hit':
    case 'stale':
      if (step.needsRefresh) refresh(site, step.page, { request })
      return done(hitAnswer(step.page, request, site.clock.now()))
    case 'root':
      return answerFromRoot(site, request, step).then(done)
    case 'only-if-cached':
      return takeStored(run)
    case 'pass':
      return sendOwn(site, request, client, step).then(done)
    case 'wait':
    case 'fetch':
      return takeMiss(run, step)
    case 'not-lent':
      return storedFor(site, request) ? { kind: 'again' } : waitForFlight(run, step.miss)
    case 'validate':
      return validate(run, step)
    case 'shared':
      return takeShared(run, step)
    case 'private':
      return takePrivate(run, step)
    case 'failed':
      return takeFailure(run, step)
    case 'again':
      if (++run.waits === MAX_WAITS) return { kind: 'pass', reason: 'uncacheable' }
      return lookup(site, request, site.clock.now(), step.learnedVary)
  }
}

const done = (answer: Answer): Step => ({ kind: 'done', answer })

function refusal({ site, request }: Run, status: number, reason: string): Step {
  return done(errorAnswer(request.head.method, { status, reason }, '', site.clock))
}

function stepAfter(result: PageResult, miss: Miss, first: boolean): Step {
  if (result.kind === 'shared') return { kind: 'shared', value: result.value, miss, first }
  const own = first && !(result.value instanceof Page) ? result.value : undefined
  if (result.kind === 'private') return { kind: 'private', reason: result.reason, own, miss, first }
  return { kind: 'failed', failure: result.failure, own, miss, first }
}

/** What `respond` goes on with once the disk has answered. */
export function afterLoan(request: CacheRequest, miss: Miss, page: LentPage | undefined, now: number): Start {
  return page ? { kind: 'lent', answer: lentAnswer(page, request, now) } : { kind: 'not-lent', miss }
}

function takeMiss(run: Run, miss: Miss): Promise<Step> {
  const { site, request } = run
  if (!site.config.cache.directory) return waitForFlight(run, miss)
  return new Promise((resolve, reject) => {
    const isAsked = borrow(site, request, miss, (page, now) => {
      try {
        resolve(afterLoan(request, miss, page, now))
      } catch (error) {
        reject(error)
      }
    })
    if (!isAsked) resolve(waitForFlight(run, miss))
  })
}

async function waitForFlight(run: Run, miss: Miss): Promise<Step> {
  const { site, request, client } = run
  const { key, held, id } = miss
  const { bypass } = request
  const waiter = joinFlight(site, id, () => ({
    // A visitor with cookies comes here only for what looks like a file or as a buyer, and the fetch says nothing of them.
    request: bypass ? anonymous(request) : request,
    key,
    held,
    priority: Priority.normal,
    onInterim: client.onInterim,
  }))
  const result = await awaitFlight(site, request, client, id, waiter)
  if (bypass && !(result.kind === 'shared' && suitsVisitor(site, request, result.value)))
    return { kind: 'pass', reason: bypass.reason }
  return stepAfter(result, miss, waiter.first)
}

/** A `no-cache` copy is confirmed for one visitor at a time (rule 4). */
async function validate({ site, request, client }: Run, miss: Miss): Promise<Step> {
  const urgency = workFor(site, request, Priority.normal)
  let hasLeft = false
  const control = { urgency, mayStart: () => !hasLeft, isOverruled: () => false }
  client.onLeave(() => {
    hasLeft = true
    urgency.onWithdraw?.()
  })
  const pending = fetchPage(site, { request, key: miss.key, onInterim: client.onInterim }, control)
  learnFrom(site, miss.id, pending)
  return stepAfter(await pending, miss, true)
}

async function takeStored(run: Run): Promise<Step> {
  const { site, request } = run
  await recall(site, request)
  const found = lookup(site, request, site.clock.now())
  return found.kind === 'only-if-cached' ? refusal(run, 504, found.kind) : found
}

function takeShared(
  run: Run,
  { value, miss, first }: Extract<Step, { kind: 'shared' }>,
): Step | Promise<Step> {
  const { site, request } = run
  // A second fetch would find a single-use link spent.
  const isOwnLink = first && request.hasUnlistedParameter && differsOnlyInAccept(request, value.key)
  if (!isOwnLink && !isKeyOf(request, value.key)) return { kind: 'again', learnedVary: value.varyNames }
  if (value.sentAt < miss.notBefore) return { kind: 'again' }
  if (value instanceof Page) {
    const now = site.clock.now()
    // Only `lookup` knows whether a purged page may cover for this visitor.
    if (
      value.purgedAt !== undefined ||
      (value.key.vary.length > miss.key.vary.length && !isServableAt(value, now))
    )
      return { kind: 'again', learnedVary: value.varyNames }
    site.ranking.ofPage(value, now)
    if (!isFreshAt(value, now)) refresh(site, value, { request })
    return done(peerAnswer(value, request, miss, run.askedAt, now))
  }
  // A purge by tag is known to cover a fetch only when its head has come.
  if (!first && purgedSince(value.sent.since, value.labels, run.arrivedAt)) return { kind: 'again' }
  return sendFill(run, value, { miss, first })
}

function takePrivate(run: Run, step: Extract<Step, { kind: 'private' }>): Step | Promise<Step> {
  const { reason, own, miss } = step
  // That fetch named its visitor, so its answer is theirs, and the page may yet be right for the others.
  if (reason === 'other-location') {
    if (!own) return { kind: 'again' }
    return own.response.status === 307 ? sendFill(run, own, step, reason) : { kind: 'pass', reason: 'denied' }
  }
  if (own && !mustResend(own.sent.request, own.response)) return sendFill(run, own, step, reason)
  return { kind: 'pass', reason, id: miss.id }
}

function takeFailure(run: Run, step: Extract<Step, { kind: 'failed' }>): Step | Promise<Step> {
  const { site, request } = run
  const { failure, own, miss, first } = step
  const parameters = forwarded(miss.forward, failure.responded ? failure.status : undefined, !first)
  const copy = storedFor(site, request)
  if (mayCover(site, copy, failure) && copy.sentAt >= miss.notBefore) {
    const cacheStatus = { outcome: 'stale', parameters, detail: 'stale-if-error' } as const
    return done(pageAnswer(copy, request, cacheStatus, site.clock.now()))
  }
  const errorPage = gatewayErrorPage(site, request, failure, parameters)
  if (errorPage) return done(errorPage)
  if (own) return sendFill(run, own, step, failure.reason)
  // A callback or a tracker rightly answers nothing, and each of its calls must arrive.
  if (failure.reason === INCOMPLETE_PAGE.reason && request.hasUnlistedParameter)
    return { kind: 'pass', reason: 'uncacheable' }
  return done(failureAnswer(site, request, failure, parameters))
}

/** `unsharedReason` is set if the answer is for this visitor alone. */
function sendFill({ site, request }: Run, fill: Fill, { miss, first }: Waited, unsharedReason?: string) {
  const answer = fillAnswer(site, request, fill, { forward: miss.forward, first, unsharedReason })
  const stepWith = (found: Answer | undefined): Step =>
    found ? done(found) : { kind: 'pass', reason: 'too-large', id: request.bypass ? undefined : miss.id }
  return answer instanceof Promise ? answer.then(stepWith) : stepWith(answer)
}

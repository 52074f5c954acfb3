// The steps of a request that goes to the origin for its visitor alone: the line, the pass, and the ticket.
import { Readable } from 'node:stream'
import { endOfTurn } from '../herd/end-of-turn.js'
import type { Waiting } from '../herd/line/gate.js'
import type { Fields } from '../http/fields.js'
import { Upload } from '../http/upload.js'
import { urlOf } from '../policy/key.js'
import { confirmsOrder, submitsOrder } from '../policy/order.js'
import type { CacheRequest } from '../policy/request.js'
import { clear } from './admission.js'
import { type Answer, EMPTY, unkeptAnswer } from './answer.js'
import type { Client } from './client.js'
import { copyWhileOutside } from './guest-copy.js'
import { ticketCookie, ticketOf } from './line-cookie.js'
import { lineAnswer } from './line-page.js'
import type { Pass } from './lookup.js'
import { pass } from './pass.js'
import { isPoll, isResume, resumed } from './resume.js'
import type { Site } from './site.js'

const FROM_LINE = { outcome: 'line', parameters: '', detail: 'line' } as const
/** For a buyer who is in, but whose request got no turn at the origin. */
const NEXT_IN_LINE: Waiting = { kind: 'wait', place: 1, waitSeconds: 2, retrySeconds: 2 }

/** Before Content-Length, which `finish` puts last. */
function withFields(answer: Answer, fields: Fields): Answer {
  if (fields.length === 0) return answer
  const at = answer.headers.lastIndexOf('Cache-Status')
  return { ...answer, headers: answer.headers.toSpliced(at, 0, ...fields) }
}

function resume(site: Site, link: CacheRequest, client: Client): Answer | Promise<Answer> {
  const { clock, budgets } = site
  const found = resumed(link)
  if (typeof found === 'string') {
    const location = ['Location', urlOf({ ...link.key, target: found })]
    return unkeptAnswer('GET', 303, location, EMPTY, FROM_LINE, clock)
  }
  const upload = new Upload(Readable.from([found.body]), found.body.length, clock, budgets.queuedBodies)
  return sendOwn(site, found.request, { ...client, upload }, { kind: 'pass', reason: 'method' })
}

async function answerPoll(site: Site, request: CacheRequest): Promise<Answer> {
  const entry = await site.line.enter(ticketOf(request), true)
  if (entry.kind === 'wait') return lineAnswer(site, request, entry)
  const ticket = entry.kind === 'in' ? entry.ticket : undefined
  return unkeptAnswer('GET', 204, ticketCookie(request, ticket), EMPTY, FROM_LINE, site.clock)
}

const gotNoTurn = ({ cacheStatus: { outcome, detail } }: Answer) =>
  outcome === 'error' && detail?.startsWith('queue-')

export async function sendOwn(
  site: Site,
  request: CacheRequest,
  client: Client,
  step: Pass,
): Promise<Answer> {
  if (isPoll(request)) return answerPoll(site, request)
  if (isResume(request)) return resume(site, request, client)
  await endOfTurn()
  const { standing, entry, submission } = await clear(site, request, client)
  if (entry?.kind === 'wait') {
    client.upload?.leaveQueue()
    return lineAnswer(site, request, entry, submission)
  }
  const { ticket, buyer } = entry?.kind === 'in' ? entry : { ticket: undefined, buyer: undefined }
  const copy = entry?.kind === 'out' ? await copyWhileOutside(site, request) : undefined
  // Named, since standings have several shapes and spreading them is slow.
  const own = { class: standing.class, line: standing.line, buyer }
  let answer = copy ?? (await pass(site, request, client, step, own, submission?.form))
  // Nothing was sent, so the line's page can send the form again.
  if (gotNoTurn(answer) && standing.line === 'place' && submission?.form && (ticket ?? buyer))
    answer = lineAnswer(site, request, NEXT_IN_LINE, submission)
  const { status, headers, body } = answer
  if (
    submitsOrder(request) &&
    confirmsOrder(request, status, headers, Buffer.isBuffer(body) ? body : undefined)
  )
    site.line.ordered(ticketOf(request))
  return withFields(answer, ticketCookie(request, ticket))
}

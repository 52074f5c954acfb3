import { forbiddenPurger, purgeScope } from '../policy/purge-request.js'
import type { Ask } from '../policy/request.js'
import type { Context } from './context.js'
import { errorResponse, ownResponse, type Response } from './response.js'

/** Answers a purge plugin (rule 20). */
export async function answerPurge({ rules, coordinator, clock, log }: Context, ask: Ask): Promise<Response> {
  const { method } = ask.head
  const stranger = forbiddenPurger(rules, ask.head)
  if (stranger !== undefined) {
    const address = stranger.replace(/^::ffff:/, '').slice(0, 64)
    log.warn({ address }, `purge refused: if it is yours, add ${address} to purge.allow`)
    return errorResponse(method, { status: 403, reason: 'purge-not-allowed' }, '', clock.now())
  }
  const scope = purgeScope(ask)
  const pages = await coordinator.purge({ hard: false, ...scope })
  log.info({ ...scope, pages }, 'purge')
  return ownResponse(
    method,
    200,
    `Purged ${pages}`,
    { outcome: 'purge', parameters: '', detail: 'purged' },
    clock.now(),
  )
}

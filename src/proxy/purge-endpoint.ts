import { forbiddenPurger, purgeScope } from '../policy/purge-request.js'
import type { Ask } from '../policy/request.js'
import { type Answer, errorAnswer, ownAnswer } from './answer.js'
import type { Context } from './context.js'

/** Answers a purge plugin (rule 20). */
export async function answerPurge({ rules, coordinator, clock, log }: Context, ask: Ask): Promise<Answer> {
  const { method } = ask.head
  const stranger = forbiddenPurger(rules, ask.head)
  if (stranger !== undefined) {
    const address = stranger.replace(/^::ffff:/, '').slice(0, 64)
    log.warn({ address }, `purge refused: if it is yours, add ${address} to purge.allow`)
    return errorAnswer(method, { status: 403, reason: 'purge-not-allowed' }, '', clock.now())
  }
  const scope = purgeScope(ask)
  const pages = await coordinator.purge({ hard: false, ...scope })
  log.info({ ...scope, pages }, 'purge')
  return ownAnswer(
    method,
    200,
    `Purged ${pages}`,
    { outcome: 'purge', parameters: '', detail: 'purged' },
    clock.now(),
  )
}

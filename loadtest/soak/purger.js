// Purges at random, and remembers the hard purges that were acknowledged.
import { randomInt } from 'node:crypto'
import { SITE } from '../support/page.js'
import { hotPage } from './visitors.js'

/** The purge to send, and the name under which it is remembered. */
function randomPurge() {
  const path = hotPage()
  const draw = randomInt(30)
  if (draw === 0) return ['all', { all: true }]
  if (draw < 4) return ['lookbook', { prefix: `http://${SITE}/lookbook/` }]
  if (draw < 8) return ['sale', { tags: ['sale'] }]
  return [path, { urls: [`http://${SITE}${path}`] }]
}

export function createPurger(server) {
  const sentAtByScope = new Map()
  return {
    async purgeOnce() {
      const [scope, purge] = randomPurge()
      const hard = randomInt(2) === 0
      const sentAt = Date.now()
      await server.purge({ ...purge, hard })
      if (hard) sentAtByScope.set(scope, sentAt)
    },
    /** No page for `path` that the origin began before this time may be served any more. */
    purgedAt: (path) =>
      Math.max(...['all', path.split('/')[1], path].map((scope) => sentAtByScope.get(scope) ?? 0)),
  }
}

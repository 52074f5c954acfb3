// Purges under load. Varnish purges everything by a ban, which keeps no old copy. nginx has no purge
// without a third-party module.
import { setTimeout as sleep } from 'node:timers/promises'
import { catalogue, steady } from '../support/crowd.js'
import { KB, SITE } from '../support/page.js'
import { visit } from '../support/visit.js'

const SALE_PAGES = 50
const MANY_PAGES = 100_000

export const purgeScenarios = [
  {
    name: 'purge-mid-sale',
    story: `everything is purged at 400 requests a second over ${SALE_PAGES} pages of 200 ms`,
    servers: ['direct', 'herdgate', 'varnish'],
    origin: { renderMs: 200, cacheControl: 'max-age=3600, stale-while-revalidate=60' },
    // A cap would make Varnish refuse visitors, so only Herdgate has one.
    settings: { herdgate: { admin: true, origin: { maxConcurrent: 8 } } },
    stored: SALE_PAGES,
    async run(server) {
      const [figures] = await Promise.all([
        steady(server, { rate: 400, seconds: 5, path: catalogue(SALE_PAGES) }),
        sleep(1500).then(() => server.purgeAll?.()),
      ])
      return figures
    },
    expect: ({ fetches, mostPerPage, peak, waited, errors }) => ({
      'one fetch for each page': fetches === SALE_PAGES && mostPerPage === 1,
      'never more than 8 at the origin': peak <= 8,
      'nobody waited': waited === 0,
      'no errors': errors === 0,
    }),
  },
  {
    name: 'mass-purge',
    story: `${MANY_PAGES} pages are purged while another gets 400 requests a second`,
    slow: true,
    servers: ['herdgate'],
    origin: { bytes: KB },
    settings: { memoryMB: 1024, herdgate: { admin: true } },
    stored: MANY_PAGES,
    async run(server) {
      await visit(server, '/sale')
      const purge = async () => {
        const startedAt = Date.now()
        await server.purge({ prefix: `http://${SITE}/product/`, hard: true })
        return { startedAt, took: Date.now() - startedAt }
      }
      const [figures, { startedAt, took }] = await Promise.all([
        steady(server, { rate: 400, seconds: 5, path: '/sale' }),
        sleep(1500).then(purge),
      ])
      const { page } = await visit(server, catalogue(MANY_PAGES)(MANY_PAGES - 1))
      return { ...figures, purged: page?.startedAt >= startedAt, notes: { 'purge ms': took } }
    },
    expect: ({ purged, max, errors }) => ({
      'the pages are gone': purged,
      'no hit takes 100 ms': max < 100,
      'no errors': errors === 0,
    }),
  },
]

// A softly purged page covers its refresh from the disk as it does from memory (rule 18).
import t from 'tap'
import { databasePid, diskSite } from '../support/disk.js'
import { scriptedOrigin } from '../support/origin.js'
import { until } from '../support/waiting.js'

const SOFT_PURGES = [{ tags: 'tea' }, { prefix: '/tea' }, { all: true }]

/** `/tea/1` to `/tea/3` are on disk only. */
async function storedSite(t, settings) {
  const builds = new Map()
  const origin = await scriptedOrigin(t, ({ url, method }) => {
    if (method === 'POST') return { status: 303, headers: { location: '/tea/1' } }
    builds.set(url, (builds.get(url) ?? 0) + 1)
    return {
      headers: { 'cache-control': 'max-age=600, stale-while-revalidate=600', 'surrogate-key': 'tea' },
      body: `${url} v${builds.get(url)} `,
    }
  })
  const site = await diskSite(t, { origin: origin.url, ...settings })
  await site.versions(['/tea/1', '/tea/2', '/tea/3'])
  await site.restart({}, () => site.proxy.clock.advance(1000))
  return Object.assign(site, { purgeSoftly: (purge) => site.purge({ ...purge, hard: false }) })
}

for (const purge of SOFT_PURGES)
  t.test(`${JSON.stringify(purge)} leaves a cover for one refresh, until purgeGrace is over`, async (t) => {
    const site = await storedSite(t, { cache: { purgeGrace: '5m' } })
    t.equal(await site.purgeSoftly(purge), 3)
    t.equal((await site.disk()).pages, 0)
    t.match(await site.proxy.get('/tea/1'), { body: / v1 /, cache: /purge-grace/ })
    await site.proxy.settled()
    t.equal(await site.version('/tea/1'), 2)
    site.proxy.clock.advance(300_000)
    t.equal(await site.version('/tea/2'), 2)
  })

t.test('workers get the cover too', async (t) => {
  const site = await storedSite(t, { workers: 2, cache: { purgeGrace: '5m' } })
  await site.purgeSoftly({ tags: 'tea' })
  t.match(await site.proxy.get('/tea/1'), { body: / v1 /, cache: /purge-grace/ })
})

t.test('a hard purge, a restart and a crash each end it', async (t) => {
  for (const purge of [{ tags: 'tea' }, { all: true }]) {
    const endings = {
      url: (site) => site.purge({ urls: '/tea/1' }),
      all: (site) => site.purge({ all: true }),
      restart: (site) => site.restart(),
      async crash({ proxy }) {
        process.kill(databasePid(), 'SIGKILL')
        await until(() => proxy.logs.some(({ msg }) => /starting another/.test(msg)))
      },
    }
    for (const [name, end] of Object.entries(endings)) {
      const site = await storedSite(t, { cache: { purgeGrace: '5m' } })
      await site.purgeSoftly(purge)
      await end(site)
      t.equal(await site.version('/tea/1'), 2, `${name} after ${JSON.stringify(purge)}`)
      await site.proxy.herdgate.close(0)
    }
  }
})

t.test('it does not cover for the visitor whose write led to the page', async (t) => {
  const routes = [{ path: '/tea/*', ttl: '10m' }]
  const site = await storedSite(t, { routes, cache: { purgeGrace: '5m' } })
  await site.purgeSoftly({ tags: 'tea' })
  await site.proxy.get('/comment', {}, { method: 'POST' })
  t.same(await site.versions(['/tea/1', '/tea/2']), [2, 1])
})

t.test('a cover that a worker has no room for is passed over, and the page is rebuilt once', async (t) => {
  const routes = [{ path: '/film', ttl: '10m', staleWhileRevalidate: '10m' }]
  const site = await diskSite(t, { workers: 3, routes, cache: { maxMemory: '4MB', purgeGrace: '5m' } })
  await site.version('/film?kb=1500')
  await site.untilWritten(1)
  await site.purge({ all: true, hard: false })
  t.same(await site.versions(['/film?kb=1500', '/film?kb=1500']), [2, 2])
})

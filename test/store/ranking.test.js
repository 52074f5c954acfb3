import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'
import { times } from '../support/waiting.js'

t.test('pages are ranked by rate × rebuild seconds, shared or not, with no secrets', async (t) => {
  const cost = { '/hot': 100, '/search': 3000, '/reset': 10 }
  const { proxy, clock } = await site(
    t,
    ({ url }) => {
      clock.advance(cost[url.split('?')[0]])
      return {}
    },
    { routes: [{ path: '/hot', ttl: '1h' }] },
  )
  for (const path of ['/search?q=a', '/search?q=b', '/reset?key=secret']) await proxy.get(path)
  await proxy.get('/reset?key=secret', { cookie: 'basket=secret' })
  for (const path of times(20, () => '/hot?page=2')) await proxy.get(path)

  const pages = await proxy.herdgate.pages(10)
  t.has(pages, [
    {
      url: 'http://shop.test/search?q=',
      rebuildSeconds: 3,
      missRate: 1,
      shared: false,
      reason: 'no-lifetime',
      secondsLeft: null,
    },
    {
      url: 'http://shop.test/hot?page=2',
      rebuildSeconds: 0.1,
      missRate: 0.05,
      shared: true,
      reason: undefined,
      secondsLeft: 3600,
    },
    { url: 'http://shop.test/reset?key=', shared: false },
  ])
  const status = await proxy.herdgate.status()
  t.same(status.reasons, { 'no-lifetime': 3, cookie: 1 })
  t.has(status.bypasses[1], { reason: 'cookie', name: 'basket', path: '/reset' })
  t.notMatch(JSON.stringify([pages, status, proxy.logs]), /secret/)

  clock.advance(600_000)
  t.ok((await proxy.herdgate.pages(1))[0].requestRate < 1e-4, 'rates fade')
})

t.test('a burst of URLs that are asked for once does not push a hot page out of the ranking', async (t) => {
  const { proxy } = await site(t, ({ url }) => ({ headers: url === '/hot' ? CACHEABLE : {} }), {
    cache: { maxMemory: '1MB' },
  })
  for (const connection of ['close', 'keep-alive']) {
    for (let index = 0; index < 500; index++) {
      await proxy.get(`/${connection}/${index}`)
      await proxy.get('/hot', { connection })
    }
    const rows = await proxy.herdgate.pages(1000)
    t.ok(rows.length < 500)
    t.equal(rows[0].url, 'http://shop.test/hot', connection)
  }
})

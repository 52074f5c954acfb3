// A worker leaves the pages that it builds to the primary, and they are treated no worse for that.
import t from 'tap'
import { BROWSER } from '../support/visitors.js'
import { until } from '../support/waiting.js'
import { passNews } from './fleet.js'
import { workerPool } from './worker-pool.js'

t.setTimeout(120_000)

/** Each worker holds its share of new pages already. */
async function filledPool(t, settings) {
  const { origin, proxy } = await workerPool(t, {
    cache: { maxMemory: '16MB', purgeGrace: '5m' },
    ...settings,
  })
  origin.pages['/filler.jpg'] = { body: Buffer.alloc(400_000) }
  await proxy.askEach('/filler.jpg')
  // The primary tells them that it keeps copies, and that may take a moment.
  await until(async () => {
    const before = (await proxy.status()).store.bytes
    const path = `/probe/${origin.requests.length}.jpg`
    origin.pages[path] = { body: Buffer.alloc(100_000) }
    await proxy.get(path)
    await passNews(proxy)
    return (await proxy.status()).store.bytes - before < 150_000
  })
  return { origin, proxy }
}

t.test('the old copy covers its refresh after a soft purge (rule 18)', async (t) => {
  const { origin, proxy } = await filledPool(t)
  origin.pages['/tea'] = { headers: { 'cache-control': 'max-age=600, stale-while-revalidate=600' } }
  await proxy.get('/tea')
  await passNews(proxy)
  await proxy.purge({ urls: '/tea' })
  t.match(await proxy.get('/tea'), { body: '/tea 1', cache: /purge-grace/ })
  await until(async () => (await proxy.askEach('/tea')).every(({ body }) => body === '/tea 2'))
  t.equal(origin.builds('/tea'), 2)
})

t.test("a page that is built just after a plugin's purge is built once more (rule 18)", async (t) => {
  const { origin, proxy } = await filledPool(t, { preset: 'wordpress', purge: { allow: ['127.0.0.1'] } })
  // On a busy machine the purge may have settled before the fetch, so there is always another page on trial.
  const paths = []
  await until(async () => {
    const path = `/tea-${paths.length}/`
    paths.push(path)
    await proxy.get(path, {}, { method: 'PURGE' })
    await proxy.get(path, BROWSER)
    return paths.some((each) => origin.builds(each) === 2)
  })
  t.pass('with no second visitor')
})

t.test('a page that a pass brings is kept, since no flight takes it to the primary (rule 10)', async (t) => {
  const { origin, proxy } = await filledPool(t)
  origin.pages['/tea'] = { headers: { 'cache-control': 'private' } }
  await proxy.askEach('/tea')
  delete origin.pages['/tea']
  const before = origin.builds('/tea')
  await proxy.askEach('/tea')
  t.ok(origin.builds('/tea') - before <= 2, 'at most one pass for each worker')
})

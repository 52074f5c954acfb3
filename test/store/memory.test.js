import { randomBytes } from 'node:crypto'
import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'
import { until } from '../support/waiting.js'

const usage = async (proxy) => (await proxy.herdgate.status()).store

t.test('a crawl stays within maxMemory and does not push out a hot page', async (t) => {
  const { proxy } = await site(t, [{ headers: CACHEABLE, body: Buffer.alloc(100_000) }], {
    cache: { maxMemory: '8MB' },
  })
  await proxy.get('/hot')
  await proxy.get('/hot')
  let peak = 0
  for (let index = 0; index < 300; index++) {
    await proxy.get(`/${index}`)
    peak = Math.max(peak, (await usage(proxy)).bytes)
  }
  t.ok(peak > 7e6 && peak <= 8 * 2 ** 20, `peak of ${peak}`)
  t.match((await proxy.get('/hot')).cache, /; hit/)
  t.match((await proxy.get('/299')).cache, /; hit/)
  t.match((await proxy.get('/0')).cache, /uri-miss/)
})

t.test(
  'a page that is hit by shortcut outlasts pages and variants that were asked for since its first hit',
  async (t) => {
    const { proxy } = await site(t, [{ headers: CACHEABLE, body: Buffer.alloc(100_000) }], {
      cache: { maxMemory: '16MB' },
      cookies: { vary: ['currency'] },
    })
    const outcomes = new Set()
    await proxy.get('/hot')
    const visit = async () => outcomes.add((await proxy.get('/hot', { connection: 'keep-alive' })).cache)
    for (let index = 0; index < 70; index++) {
      await visit()
      await proxy.get('/hot', { cookie: `currency=${index}` })
    }
    for (let index = 0; index < 300; index++) {
      await visit()
      await proxy.get(`/${index}`)
      await proxy.get(`/${index}`)
    }
    t.match([...outcomes], { length: 1, 0: /; hit/ })
  },
)

t.test('keys, headers, encodings and bodies in flight all count', async (t) => {
  let building
  const { proxy } = await site(t, ({ url }, response) => {
    if (url === '/text')
      return {
        headers: { ...CACHEABLE, 'content-type': 'text/html' },
        body: randomBytes(50_000).toString('hex'),
      }
    if (url !== '/slow') return { headers: { ...CACHEABLE, 'x-long': 'h'.repeat(10_000) } }
    building = response.writeHead(200, CACHEABLE)
    building.write(Buffer.alloc(500_000))
  })
  await proxy.get(`/?${'k'.repeat(10_000)}`)
  t.ok((await usage(proxy)).bytes > 20_000)
  await proxy.herdgate.purge({ hard: true, all: true })
  await proxy.get('/text')
  await proxy.settled()
  t.ok((await usage(proxy)).bytes > 200_000)
  await proxy.herdgate.purge({ hard: true, all: true })
  const slow = proxy.get('/slow')
  await until(async () => (await usage(proxy)).bytes === 500_000)
  building.end()
  await slow
  await proxy.herdgate.purge({ hard: true, all: true })
  t.has(await usage(proxy), { pages: 0, bytes: 0 })
})

t.test('a reload keeps the pages, and judges them by the new rules', async (t) => {
  const routes = [
    { path: '/kept', ttl: '60s' },
    { path: '/shortened', ttl: '60s' },
    { path: '/forced', ttl: '60s', override: true },
  ]
  const { origin, proxy, clock } = await site(
    t,
    ({ url }) => ({ headers: url === '/forced' ? { 'cache-control': 'private' } : CACHEABLE }),
    { routes },
  )
  const paths = ['/kept', '/shortened', '/forced', '/declared', '/now-supplied', '/now-private']
  for (const path of paths) await proxy.get(path)
  clock.advance(10_000)
  await proxy.reload({
    origin: origin.url,
    routes: [
      routes[0],
      { path: '/shortened', ttl: '5s' },
      { path: '/forced', ttl: '60s' },
      { path: '/now-supplied', ttl: '60s' },
      { path: '/now-private', cache: false },
    ],
  })
  const hits = []
  for (const path of paths) if (/; hit/.test((await proxy.get(path)).cache)) hits.push(path)
  t.same(hits, ['/kept', '/declared'])
})

t.test('a page counts for as long as a slow reader holds it, and small pages are still stored', async (t) => {
  const large = Buffer.alloc(12 * 2 ** 20)
  const { proxy } = await site(
    t,
    ({ url }) => ({ headers: CACHEABLE, body: url === '/small' ? 'tea' : large }),
    { cache: { maxMemory: '32MB' } },
  )
  for (const connection of ['keep-alive', 'by-fastify']) {
    await proxy.get('/large')
    const reader = await proxy.open('/large', { connection })
    await proxy.herdgate.purge({ hard: true, all: true })
    t.ok((await usage(proxy)).bytes > large.length, connection)
    await proxy.get('/another')
    await proxy.get('/small')
    t.has(await usage(proxy), { pages: 1 })
    reader.destroy()
    await until(async () => (await usage(proxy)).bytes < 10_000)
  }
})

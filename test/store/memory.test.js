import { randomBytes } from 'node:crypto'
import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { scratchDirectory, site } from '../support/proxy.js'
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
  const { pages, evictions } = await usage(proxy)
  t.equal(pages + evictions, 301, 'each page is stored or counted as evicted')
  t.match((await proxy.get('/0')).cache, /uri-miss/)
  await proxy.herdgate.purge({ hard: true, all: true })
  t.has(await usage(proxy), { pages: 0, evictions: evictions + 1 }, 'a purge is no eviction')
})

t.test(
  'in a full store a page is compressed once it is asked for again, and so is its successor',
  async (t) => {
    const text = { headers: { ...CACHEABLE, 'content-type': 'text/plain' }, body: 'tea '.repeat(2000) }
    const { proxy } = await site(t, [text], { cache: { maxMemory: '1MB' } })
    const codingOf = async (path) => {
      await proxy.settled()
      return (await proxy.get(path, { 'accept-encoding': 'br' })).headers['content-encoding']
    }
    await proxy.get('/early')
    t.equal(await codingOf('/early'), 'br')
    for (let index = 0; index < 100; index++) await proxy.get(`/${index}`)
    for (const path of ['/late', '/late?page=2']) {
      await proxy.get(path)
      t.same([await codingOf(path), await codingOf(path)], [undefined, 'br'], path)
    }
    await proxy.herdgate.purge({ urls: ['/early'] })
    await proxy.get('/early')
    t.equal(await codingOf('/early'), 'br')
  },
)

t.test('a tag purge covers the pages that have the tag now, by the index or by a sweep', async (t) => {
  const many = Array.from({ length: 100 }, (_, index) => `many-${index}`)
  const tags = { '/moved': 'few many-0' }
  const { proxy } = await site(t, ({ url }) => ({
    headers: { ...CACHEABLE, 'surrogate-key': tags[url] ?? `${many} own${url} own${url}` },
  }))
  await proxy.get('/moved')
  tags['/moved'] = 'other'
  t.equal(await proxy.herdgate.purge({ tags: ['few'] }), 1)
  await proxy.get('/moved')
  await proxy.settled()
  t.equal(await proxy.herdgate.purge({ tags: ['few'] }), 0)
  for (let index = 0; index < 30; index++) await proxy.get(`/${index}`)
  t.equal(await proxy.herdgate.purge({ hard: true, tags: ['own/1', 'own/2'] }), 2)
  t.equal(await proxy.herdgate.purge({ hard: true, tags: ['own/1'] }), 0)
  t.equal(await proxy.herdgate.purge({ hard: true, tags: [...many, 'own/3'] }), 28)
  t.has(await usage(proxy), { pages: 1 })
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

const withDirectory = (t, maxMemory) => ({
  cache: { maxMemory, directory: scratchDirectory(t), maxDisk: '1GB' },
})

t.test('a page from the disk is a plain hit, however lately it was built', async (t) => {
  const { origin, proxy, clock } = await site(
    t,
    ({ url }) => {
      if (url === '/slow') clock.advance(500)
      return { headers: CACHEABLE, body: Buffer.alloc(100_000) }
    },
    withDirectory(t, '1MB'),
  )
  await proxy.get('/slow')
  for (let index = 0; index < 12; index++) await proxy.get(`/${index}`)
  clock.advance(1)
  t.match((await proxy.get('/slow')).cache, /^Herdgate; hit; ttl=\d+$/)
  t.equal(origin.seen.length, 13)
})

t.test('a page from the disk displaces one in memory only when it is asked for again', async (t) => {
  const { proxy } = await site(
    t,
    [{ headers: CACHEABLE, body: Buffer.alloc(5000) }],
    withDirectory(t, '128KB'),
  )
  // More than the ranking remembers.
  for (let index = 0; index < 30; index++) await proxy.get(`/${index}`)
  const { evictions } = await usage(proxy)
  const evictedBy = async (path) => {
    t.notMatch((await proxy.get(path)).cache, /stored/)
    return (await usage(proxy)).evictions - evictions
  }
  t.same([await evictedBy('/0'), await evictedBy('/1'), await evictedBy('/0')], [0, 0, 1])
})

t.test('a page that turns no-cache leaves no older copy on the disk', async (t) => {
  let page = { headers: { 'cache-control': 'max-age=10, stale-while-revalidate=600' }, body: 'old' }
  const { proxy, clock } = await site(t, () => page, withDirectory(t, '1MB'))
  await proxy.get('/p')
  await until(async () => (await proxy.herdgate.status()).disk.pages === 1)
  page = { headers: { 'cache-control': 'no-cache', etag: '"new"' }, body: 'new' }
  clock.advance(20_000)
  t.equal((await proxy.get('/p')).body, 'old')
  await proxy.settled()
  await until(async () => (await proxy.herdgate.status()).disk.pages === 0)
  t.equal((await proxy.get('/p')).body, 'new')
})

t.test(
  'slow readers of large pages from the disk do not take more memory than those of new ones',
  async (t) => {
    const large = { headers: CACHEABLE, body: Buffer.alloc(12 * 2 ** 20) }
    const { proxy } = await site(t, [large], withDirectory(t, '32MB'))
    const paths = ['/1', '/2', '/3', '/4', '/5']
    for (const [index, path] of paths.entries()) {
      await proxy.get(path)
      await until(async () => (await proxy.herdgate.status()).disk.pages === index + 1)
    }
    const readers = []
    for (const path of paths) readers.push(await proxy.open(path))
    const { bytes } = await usage(proxy)
    t.ok(bytes < 48 * 2 ** 20, `${bytes} bytes held`)
    for (const reader of readers) reader.destroy()
  },
)

t.test('a purge of a tag that thousands of pages have covers those and no others', async (t) => {
  const GROUP = 2001
  const { origin, proxy } = await site(t, ({ url }) => ({
    headers: { ...CACHEABLE, 'x-cache-tags': `all,${url.split('/')[1]}` },
  }))
  const visit = async (group) => {
    const before = origin.seen.length
    for (let from = 0; from < GROUP; from += 23)
      await Promise.all(Array.from({ length: 23 }, (_, n) => proxy.get(`/${group}/${from + n}`)))
    return origin.seen.length - before
  }
  await visit('a')
  await visit('b')
  const purging = proxy.herdgate.purge({ tags: 'a', hard: true })
  t.match((await proxy.get(`/a/${GROUP - 1}`)).cache, /uri-miss/, 'in force at once')
  t.equal(await purging, GROUP)
  t.equal((await usage(proxy)).pages, GROUP + 1)
  t.equal(await visit('b'), 0)
  t.equal(await proxy.herdgate.purge({ tags: ['all', 'b'], hard: true }), GROUP + 1)
  t.equal((await usage(proxy)).pages, 0)
})

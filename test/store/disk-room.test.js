import { gunzipSync } from 'node:zlib'
import t from 'tap'
import { bytesUnder, databasePid, diskSite, KB } from '../support/disk.js'
import { scriptedOrigin } from '../support/origin.js'
import { scratchDirectory, site, testProxy } from '../support/proxy.js'
import { BROWSER, html } from '../support/visitors.js'
import { times, until } from '../support/waiting.js'

const pathsOf = (name, count, kb) => times(count, (n) => `/${name}/${n}/kb-${kb}`)

for (const workers of [1, 2])
  t.test(
    `${workers} worker(s) serve a catalogue twenty times maxMemory, and build each page once`,
    async (t) => {
      const site = await diskSite(t, {
        workers,
        log: { level: 'error' },
        cache: { maxMemory: '512KB', maxDisk: '20MB' },
      })
      const paths = pathsOf('tea', 256, 40)
      await site.versions(paths)
      const replies = await Promise.all(paths.map((path) => site.proxy.get(path)))
      t.same(
        replies.filter(({ body }, at) => body !== `${paths[at]} v1 `.padEnd(40 * KB, '.')),
        [],
      )
      t.equal(site.origin.seen.length, 256)
      await site.untilWritten(256)
      t.has(await site.proxy.herdgate.status(), { store: { pages: 256 }, disk: { pages: 256, evictions: 0 } })
    },
  )

t.test(
  'the directory stays within a fifth of maxDisk as page sizes change, and evictions are counted',
  async (t) => {
    const site = await diskSite(t, { cache: { maxMemory: '2MB', maxDisk: '8MB' } })
    const paths = [
      ...pathsOf('a', 200, 50),
      ...pathsOf('b', 24, 700),
      ...pathsOf('c', 300, 3),
      ...pathsOf('d', 60, 190),
    ]
    await site.versions(paths)
    await site.untilWritten(paths.length)
    const { pages, evictions, bytes } = await site.disk()
    t.equal(pages + evictions, paths.length)
    t.ok(bytes > 8192 * KB * 0.75, `${bytes} bytes are in use`)
    t.ok(bytesUnder(site.directory) < 8192 * KB * 1.2, `${bytesUnder(site.directory)} bytes`)
    await site.restart()
    t.same(await site.versions([paths.at(-30), paths[0]]), [1, 2], 'the oldest went')
  },
)

t.test(
  'a crawler pushes out neither pages without a query, nor those that are read, nor another site',
  async (t) => {
    const sites = [{ hosts: 'shop.test' }, { hosts: 'blog.test' }]
    const site = await diskSite(t, { sites, cache: { maxMemory: '256KB', maxDisk: '2MB' } })
    const [kept, blog] = [pathsOf('kept', 10, 50), { host: 'blog.test' }]
    await site.version('/post/kb-50', blog)
    await site.versions(kept)
    await site.versions(times(60, (n) => `/shop/?colour=${n}&kb=50`))
    await site.restart()
    t.same(await site.versions(kept.slice(0, 2)), [1, 1])
    await site.versions(pathsOf('tag', 35, 50))
    await site.restart()
    t.same(await site.versions(kept.slice(0, 3)), [1, 1, 2])
    t.equal(await site.version('/post/kb-50', blog), 1)
  },
)

t.test('a page that is too large for the disk takes its old copy with it', async (t) => {
  const site = await diskSite(t, { cache: { maxDisk: '4MB' } })
  await site.version('/big/kb-500')
  await site.restart({ cache: { ...site.settings.cache, maxDisk: '1MB' } })
  site.proxy.clock.advance(601_000)
  t.equal(await site.version('/big/kb-500'), 2)
  await until(async () => (await site.disk()).pages === 0)
})

t.test(
  'a walk through the catalogue displaces nothing, and a page in demand moves into memory',
  async (t) => {
    const site = await diskSite(t, { cache: { maxMemory: '2MB' } })
    const paths = pathsOf('tea', 120, 40)
    const evictions = async () => (await site.proxy.herdgate.status()).store.evictions
    await site.versions(paths)
    await site.restart()
    await site.versions(paths)
    await site.proxy.settled()
    const before = await evictions()
    await site.versions(paths)
    t.equal(await evictions(), before)

    const wanted = paths[80]
    await site.versions([wanted, wanted])
    const pid = databasePid()
    process.kill(pid, 'SIGSTOP')
    t.equal(await site.version(wanted), 1)
    process.kill(pid, 'SIGCONT')
  },
)

t.test('pages that keep coming back move into memory, though never in quick succession', async (t) => {
  const site = await diskSite(t, { cache: { maxMemory: '2MB' } })
  const paths = pathsOf('tea', 25, 40)
  await site.versions(paths)
  await site.restart()
  await site.versions(pathsOf('old', 60, 40))
  for (let round = 0; round < 5; round++) await site.versions(paths)
  const pid = databasePid()
  process.kill(pid, 'SIGSTOP')
  t.same(
    await site.versions(paths),
    times(25, () => 1),
  )
  process.kill(pid, 'SIGCONT')
})

t.test(
  'pages that are read together each get their own bytes, and a purged one is not among them',
  async (t) => {
    const site = await diskSite(t, { cache: { maxMemory: '64MB' } })
    const sizes = [0, 1, 900, 4, 3000, 8, 900, 900, 0, 40]
    const paths = sizes.flatMap((kb, n) => [`/tea/${n}/kb-${kb}`, `/cup/${n}/kb-${kb}`])
    await site.versions(paths)
    await site.restart()
    await site.purge({ tags: 'cup' })
    const pid = databasePid()
    process.kill(pid, 'SIGSTOP')
    const replies = Promise.all(paths.map((path) => site.proxy.get(path)))
    await until(async () => (await site.proxy.herdgate.status()).pending.waiters === paths.length)
    process.kill(pid, 'SIGCONT')
    const bodyOf = (path, at) => `${path} v${1 + (at % 2)} `.padEnd(sizes[at >> 1] * KB, '.')
    const bodies = (await replies).map(({ body }) => body)
    t.same(
      paths.filter((path, at) => bodies[at] !== bodyOf(path, at)),
      [],
    )
  },
)

t.test('a page from disk is sent compressed from its first request', async (t) => {
  const cache = { directory: scratchDirectory(t) }
  const { origin, proxy } = await site(t, [html('tea '.repeat(500), { 'cache-control': 'max-age=60' })], {
    cache,
  })
  const { body } = await proxy.get('/')
  await proxy.herdgate.close(0)
  const again = await testProxy(t, { origin: origin.url, cache }, proxy.clock)
  const reply = await again.get('/', { 'accept-encoding': 'gzip, br' })
  t.same([reply.headers['content-encoding'], String(gunzipSync(reply.bytes))], ['gzip', body])
})

t.test('a page that is on disk only stands in for PHP, for a guest with a cart', async (t) => {
  const origin = await scriptedOrigin(t, [html('shared'), { status: 500 }])
  const site = await diskSite(t, { origin: origin.url, preset: 'wordpress' })
  await site.proxy.get('/', BROWSER)
  await site.restart()
  const reply = await site.proxy.get('/', { ...BROWSER, cookie: 'woocommerce_items_in_cart=1' })
  t.match(reply, { body: /shared/, cache: /guest-copy/ })
})

t.test(
  'only-if-cached finds its variant on disk, and so does a visitor when a later one has expired',
  async (t) => {
    const origin = await scriptedOrigin(t, ({ headers: { 'x-age': age } }) => ({
      headers: { vary: 'X-Age', 'cache-control': `max-age=${age}, must-revalidate` },
      body: age,
    }))
    const site = await diskSite(t, { origin: origin.url })
    for (const age of ['600', '1']) await site.proxy.get('/', { 'x-age': age })
    site.proxy.clock.advance(5000)
    for (const headers of [{}, { 'cache-control': 'only-if-cached' }]) {
      await site.restart()
      t.match(await site.proxy.get('/', { 'x-age': '600', ...headers }), { body: '600', cache: /; hit/ })
    }
    await site.restart()
    t.match(await site.proxy.get('/', { 'x-age': '1' }), { body: '1', cache: /fwd=stale/ })
    t.equal((await site.proxy.get('/none', { 'cache-control': 'only-if-cached' })).status, 504)
  },
)

t.test('a lower maxDisk shrinks the directory', async (t) => {
  const site = await diskSite(t, { cache: { maxDisk: '20MB' } })
  await site.versions(pathsOf('tea', 30, 200))
  await site.untilWritten(30)
  await site.proxy.reload({ ...site.settings, cache: { ...site.settings.cache, maxDisk: '2MB' } })
  await until(() => site.proxy.logs.some(({ msg }) => /can be used again/.test(msg)))
  await site.proxy.herdgate.close(0)
  t.ok(bytesUnder(site.directory) < 2048 * KB)
})

t.test('a step of the wall clock changes no age, in this run or the next', async (t) => {
  const site = await diskSite(t)
  await site.versions(['/a', '/b'])
  await site.restart()
  site.proxy.clock.advance(30_000)
  site.proxy.clock.wallOffset = -600_000
  t.has(await site.proxy.get('/a'), { headers: { age: '30' } })
  await site.restart({}, () => site.proxy.clock.advance(5000))
  t.has(await site.proxy.get('/b'), { headers: { age: '35' } })
  await site.restart({}, () => {
    site.proxy.clock.wallOffset -= 600_000
  })
  t.equal(await site.version('/b'), 2, 'after a step back while it was stopped, nothing is believed')
})

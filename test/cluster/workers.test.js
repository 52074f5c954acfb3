import { writeFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import t from 'tap'
import { rawClient } from '../support/client.js'
import { runCli } from '../support/process.js'
import { scratchDirectory } from '../support/proxy.js'
import { barrier, until } from '../support/waiting.js'
import { bodies, countingOrigin, herd, isAlive, startMachine } from './fleet.js'
import { connections, freeze, workerPool } from './worker-pool.js'

// Starting this many processes is slow on a busy machine.
t.setTimeout(300_000)

t.test('a purge is not acknowledged until every worker has it', async (t) => {
  const { proxy } = await workerPool(t)
  const [slow, quick] = await connections(t, proxy)
  await proxy.askEach('/page')
  freeze(t, slow.pid)
  let acknowledged = false
  const purged = proxy.purge({ urls: '/page', hard: true }).finally(() => (acknowledged = true))
  await until(() => quick.ask('/page').then(() => quick.received.includes('/page 2')))
  t.equal(acknowledged, false)
  process.kill(slow.pid, 'SIGCONT')
  t.same(await purged, { purged: 1 })
  t.same(bodies(await proxy.askEach('/page')), ['/page 2'])
})

t.test('a hit needs nothing from the primary', async (t) => {
  const { proxy } = await workerPool(t)
  const clients = await connections(t, proxy)
  await proxy.askEach('/page')
  freeze(t, proxy.child.pid)
  for (const client of clients) {
    await client.ask('/page')
    t.ok(await until(() => client.received.includes('/page 1')))
  }
})

t.test("health, PHP's time and the search cover every worker", async (t) => {
  const { origin, proxy } = await workerPool(t)
  origin.pages['/broken'] = { status: 500 }
  await proxy.get('/tea')
  await proxy.askEach('/broken', { cookie: 'cart=1' })
  t.match((await proxy.status()).health, {
    state: 'page-failing',
    subject: '/broken',
    summary: /^4 requests/,
  })
  const { spending } = await until(async () => {
    const report = await proxy.api('report')
    return report.totals.requests === 5 && report
  })
  t.has(spending.groups.bypass.costs, [{ name: 'cookie cart', requests: 4 }])
  t.match((await proxy.api('search?text=tea')).pages, [{ url: '/tea', stored: { bytes: 6 } }])
  t.has(await proxy.api('explain', { url: 'http://shop.test/tea' }), { shared: true })
})

t.test('counts, the ranking and maxMemory are for the whole proxy', async (t) => {
  const { origin, proxy } = await workerPool(t, { cache: { maxMemory: '6MB' } })
  for (let round = 0; round < 5; round++) await proxy.askEach('/hot')
  await proxy.get('/cool')
  await proxy.askEach('/basket', { cookie: 'cart=1' })
  const status = await proxy.status()
  t.equal(
    Object.values(status.requests).reduce((sum, count) => sum + count),
    25,
  )
  t.match(status, { workers: 2, fetches: { ok: 6 }, requests: { pass: 4 }, store: { pages: 2 } })
  t.match(status.bypasses, [{ name: 'cart', count: 4 }])
  const { pages } = await proxy.api('pages')
  const rateOf = (path) => pages.filter(({ url }) => url.endsWith(path)).map((row) => row.requestRate)
  t.equal(rateOf('/hot').length, 1)
  t.ok(rateOf('/hot')[0] > rateOf('/cool')[0] * 12, 'more than one worker alone saw')

  for (let n = 0; n < 30; n++) {
    origin.pages[`/photo/${n}`] = { body: Buffer.alloc(200_000) }
    await proxy.askEach(`/photo/${n}`)
  }
  const { store } = await proxy.status()
  t.ok(store.bytes > store.maxBytes / 2 && store.bytes <= store.maxBytes, `${store.bytes} bytes held`)
  t.ok(store.maxBytes <= 6 * 2 ** 20)
})

t.test('workers keep as many pages as one would, and as large ones', async (t) => {
  const { origin, proxy } = await workerPool(t, { cache: { maxMemory: '8MB' } })
  const builds = async (paths) => {
    for (const path of paths) await proxy.get(path)
    for (const path of paths) await proxy.askEach(path)
    return paths.map(origin.builds)
  }
  const paths = Array.from({ length: 15 }, (_, n) => `/photo/${n}`)
  for (const path of paths) origin.pages[path] = { body: Buffer.alloc(400_000) }
  t.same(await builds(paths), Array(15).fill(1))
  await proxy.purge({ all: true, hard: true })
  origin.pages['/film'] = { body: Buffer.alloc(3_500_000) }
  t.same(await builds(['/film']), [1])
})

t.test('a page that has been asked for once is held once, and is a hit on every worker', async (t) => {
  const { origin, proxy } = await workerPool(t, { cache: { maxMemory: '16MB' } })
  const paths = Array.from({ length: 20 }, (_, n) => `/photo/${n}`)
  for (const path of paths) {
    origin.pages[path] = { body: Buffer.alloc(200_000) }
    t.match((await proxy.get(path)).cache, /; stored/)
  }
  const { bytes } = (await proxy.status()).store
  t.ok(bytes > 4e6 && bytes < 5.5e6, `${bytes} bytes held`)
  for (const { cache } of await proxy.askEach(paths.at(-1))) t.match(cache, /; (hit|collapsed)/)
  t.equal(origin.builds(paths.at(-1)), 1)
})

t.test('pages, purges and the ranking survive a restart', async (t) => {
  const directory = scratchDirectory(t)
  const settings = { workers: 2, cache: { directory: 'store' }, purge: { allow: ['127.0.0.1'] } }
  const { origin, proxy } = await workerPool(t, settings, { directory })
  for (const path of ['/a', '/b', '/purged']) await proxy.get(path)
  await proxy.stop('SIGTERM')

  const second = await startMachine(t, origin, settings, { directory })
  t.equal((await second.api('pages')).pages.length, 3)
  t.equal((await second.api('status')).store.pages, 3)
  t.equal((await second.get('/purged', {}, { method: 'PURGE' })).status, 200)
  await second.stop('SIGKILL')

  const third = await startMachine(t, origin, settings, { directory })
  t.same(bodies([await third.askEach('/a'), await third.askEach('/b')]), ['/a 1', '/b 1'])
  t.notMatch(bodies(await third.askEach('/purged')).join(), '/purged 1')
})

t.test(
  'a reload reaches every worker and keeps the pages; one that a worker refuses changes nothing',
  async (t) => {
    const { proxy } = await workerPool(t)
    await proxy.askEach('/kept')
    const uncached = (path) => ({ routes: [{ path, cache: false }] })
    t.match(await proxy.reload(uncached('/live')), { msg: /^reloaded/ })
    t.equal(bodies(await proxy.askEach('/live')).length, 4)

    const refused = await proxy.reload({ ...uncached('/kept'), log: { access: 'no/such/folder/access.log' } })
    t.match(refused.msg, /not reloaded.*no\/such\/folder/)
    const [pid] = await proxy.pids()
    process.kill(pid, 'SIGKILL')
    await until(() => !isAlive(pid))
    await proxy.pids()
    t.same(bodies(await proxy.askEach('/kept')), ['/kept 1'])
  },
)

for (const [signal, toWorkersToo] of [
  ['SIGTERM', false],
  ['SIGTERM', true],
  ['SIGINT', true],
]) {
  t.test(
    `${signal} to ${toWorkersToo ? 'every process' : 'the primary'} finishes the requests in hand`,
    async (t) => {
      const { origin, proxy } = await workerPool(t)
      const pids = await proxy.pids()
      const after = barrier()
      origin.pages['/page'] = { after }
      const { replies } = await herd([proxy], 6, '/page')
      const exited = proxy.stop(signal)
      if (toWorkersToo) for (const pid of pids) process.kill(pid, signal)
      await until(() =>
        rawClient(t, proxy.url).then(
          ({ socket }) => !socket.destroy(),
          () => true,
        ),
      )
      after.open()
      t.same(bodies(await replies), ['/page 1'])
      t.equal(await exited, 0)
      t.same(pids.filter(isAlive), [])
      t.same(
        proxy.logs.filter(({ level }) => level >= 50),
        [],
      )
    },
  )
}

t.test('a start that fails says why in one message', async (t) => {
  const [origin, other] = [await countingOrigin(t), await countingOrigin(t)]
  const serve = (lines) => {
    const file = join(scratchDirectory(t), 'herdgate.yaml')
    writeFileSync(file, `origin: ${origin.url}\nworkers: 2\n${lines}\n`)
    return runCli(['serve', '--config', file])
  }
  for (const [lines, cause] of [
    [`listen: 127.0.0.1:${other.port}`, `already in use 127.0.0.1:${other.port}`],
    ['listen: 127.0.0.1:0\nlog: { access: no/such/folder/access.log }', 'no/such/folder'],
  ]) {
    const { code, stderr } = await serve(lines)
    t.equal(code, 1)
    t.match(stderr, cause)
    t.notMatch(stderr, /\n\s+at /)
  }
})

t.test('auto is one for each core', async (t) => {
  const { proxy } = await workerPool(t, { workers: 'auto' })
  t.equal((await proxy.status()).workers, availableParallelism())
})

import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import t from 'tap'
import { barrier, times, until } from '../support/waiting.js'
import { bodies, isAlive } from './fleet.js'
import { connections, freeze, workerPool } from './worker-pool.js'

// Starting this many processes is slow on a busy machine.
t.setTimeout(300_000)

t.test('a worker that is stuck is killed, so that a purge can be acknowledged', async (t) => {
  const { proxy } = await workerPool(t)
  const [stuck] = await proxy.pids()
  await proxy.askEach('/page')
  freeze(t, stuck)
  await proxy.purge({ urls: '/page', hard: true })
  t.notOk(isAlive(stuck))
  await proxy.pids()
  t.same(bodies(await proxy.askEach('/page')), ['/page 2'])
})

t.test('health and history go on without a stalled worker, and do not kill it', async (t) => {
  const { origin, proxy } = await workerPool(t)
  const [stalled, working] = await connections(t, proxy)
  const requests = async () => (await proxy.api('report')).totals.requests
  const { pass, miss } = (await proxy.status()).requests
  origin.pages['/broken'] = { status: 500, headers: {} }
  await stalled.ask('/page')
  await until(() => stalled.received.includes('/page 1'))
  freeze(t, stalled.pid)
  await working.ask('/broken')
  await until(() => proxy.logs.some(({ health }) => health === 'page-failing'))
  t.ok(isAlive(stalled.pid))
  process.kill(stalled.pid, 'SIGCONT')
  await until(async () => (await requests()) === pass + miss + 2)
})

t.test('a crashed worker is replaced, and its flights and slots are taken over', async (t) => {
  const { origin, proxy } = await workerPool(t, { origin: { maxConcurrent: 1, lockTimeout: '10m' } })
  const [doomed, survivor] = await connections(t, proxy)
  await proxy.askEach('/kept')
  const { requests: before } = await proxy.status()
  const after = barrier()
  origin.pages['/page'] = (_, build) => build === 1 && { after }
  await doomed.ask('/page')
  await after.reached
  await doomed.ask('/queued')
  await survivor.ask('/page')
  await proxy.status()
  process.kill(doomed.pid, 'SIGKILL')

  await until(() => survivor.received.includes('/page 2'))
  t.notOk((await proxy.pids()).includes(doomed.pid))
  t.same(bodies([await proxy.askEach('/kept'), await proxy.askEach('/page')]), ['/kept 1', '/page 2'])
  const { requests, queue } = await proxy.status()
  t.match(queue, { active: 0, waiting: 0 })
  t.equal(requests.miss >= before.miss + 3, true, 'counts do not fall')
})

t.test('a visitor who was being handed to a worker as it died is not left waiting', async (t) => {
  const { proxy } = await workerPool(t)
  const [pid] = await proxy.pids()
  freeze(t, pid)
  const answered = []
  const visits = times(3, () =>
    proxy.get('/page').then(
      (reply) => answered.push(reply),
      () => 'dropped',
    ),
  )
  await until(() => answered.length === 2)
  process.kill(pid, 'SIGKILL')
  t.same((await Promise.all(visits)).sort(), [1, 2, 'dropped'])
})

t.test('when every worker dies, new ones come up on the same port with the settings in force', async (t) => {
  const { proxy } = await workerPool(t, { listen: '127.0.0.1:0' })
  await proxy.get('/kept')
  await proxy.reload({ routes: [{ path: '/live', cache: false }] })
  const pids = await proxy.pids()
  for (const pid of pids) process.kill(pid, 'SIGKILL')
  await until(() => !pids.some(isAlive))
  await proxy.pids()
  t.same(bodies(await proxy.askEach('/kept')), ['/kept 1'])
  t.equal(bodies(await proxy.askEach('/live')).length, 4)
})

t.test('no worker outlives a primary that is killed', async (t) => {
  const { origin, proxy } = await workerPool(t)
  origin.pages['/page'] = { after: barrier() }
  const clients = await connections(t, proxy)
  for (const client of clients) await client.ask('/page')
  // Each worker holds the other end of this pipe until it exits.
  const outputEnded = once(proxy.child.stdout, 'end')
  await proxy.stop('SIGKILL')
  await t.resolves(Promise.all([outputEnded, ...clients.map((client) => client.closed)]))
})

t.test('a worker that cannot be started for lack of descriptors is started later', async (t) => {
  const { proxy } = await workerPool(t)
  const [first] = await proxy.pids()
  const limitTo = (count) => execFileSync('prlimit', [`--pid=${proxy.child.pid}`, `--nofile=${count}:`])
  limitTo(3)
  process.kill(first, 'SIGKILL')
  await proxy.logged(/^cannot start a worker$/)
  limitTo(1024)
  t.notOk((await proxy.pids()).includes(first))
})

import t from 'tap'
import { countingOrigin, startMachines } from '../cluster/fleet.js'
import { herdSuite } from '../cluster/herd-suite.js'
import { certificate } from '../support/certificate.js'
import { startRedis } from '../support/redis.js'
import { barrier, times, until } from '../support/waiting.js'

const clockAhead = (ms) => ({
  nodeArgs: ['--import', `data:text/javascript,const { now } = Date; Date.now = () => now() + ${ms}`],
})

t.test('three machines whose clocks are a minute apart', async (t) => {
  const [origin, redis] = [await countingOrigin(t), await startRedis(t)]
  // Each response is dated by the origin, as a real one's are.
  origin.server.prependListener('request', (_, response) =>
    response.setHeader('date', new Date().toUTCString()),
  )
  const settings = times(3, () => ({ cluster: { redis: redis.url } }))
  const machines = await startMachines(t, origin, settings, [60_000, 0, -60_000].map(clockAhead))
  await herdSuite(t, origin, machines)
  for (const [at, builder] of machines.entries()) {
    const path = `/brief/${at}`
    origin.pages[path] = { headers: { 'cache-control': 'max-age=40' } }
    await builder.get(path)
    for (const machine of machines) {
      const { body, headers } = await machine.get(path)
      t.equal(body, `${path} 1`)
      t.ok(Number(headers.age) < 30, `Age is ${headers.age}`)
    }
  }
})

t.test('two machines with two workers each, over TLS with a password and a prefix', async (t) => {
  const tls = await certificate(t)
  const [origin, redis] = [await countingOrigin(t), await startRedis(t, { tls, password: 'p@ss/w%rd' })]
  const cluster = { redis: redis.url, ca: tls.files.cert, prefix: 'shop:' }
  await herdSuite(
    t,
    origin,
    await startMachines(
      t,
      origin,
      times(2, () => ({ workers: 2, cluster })),
    ),
  )
  const names = [...(await redis.call('KEYS', '*')), ...(await redis.call('PUBSUB', 'CHANNELS'))]
  t.same([...new Set(names.map((name) => name.slice(0, 8)))], ['shop:v1:'])
})

t.test('a write on a machine that lacks the page in memory ends its cover on the others', async (t) => {
  const [origin, redis] = [await countingOrigin(t), await startRedis(t)]
  const settings = times(2, () => ({
    cluster: { redis: redis.url },
    routes: [{ path: '/post', ttl: '10m', staleWhileRevalidate: '10m' }],
  }))
  const [a, b] = await startMachines(t, origin, settings)
  const rebuild = barrier()
  const headers = { 'surrogate-key': 'post' }
  origin.pages['/post'] = (_, builds) => ({ headers, after: builds > 1 ? rebuild : undefined })
  origin.pages['/comment'] = { status: 303, headers: { location: '/post' } }
  await b.get('/post')
  await a.purge({ tags: ['post'] })
  await a.get('/comment', {}, { method: 'POST' })
  // The log keeps its order, so once this is acknowledged the other machine has the write.
  await a.purge({ urls: ['/other'] })
  let reply
  const asked = b.get('/post').then((answer) => (reply = answer))
  await until(async () => reply ?? (await b.status()).pending.waiters > 0)
  rebuild.open()
  t.not((await asked).body, '/post 1')
})

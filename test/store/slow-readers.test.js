// Small pages are never refused, so what stalled readers keep of them has a limit of its own.
import { once } from 'node:events'
import { connect, constants } from 'node:http2'
import { buffer } from 'node:stream/consumers'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { queryObjects } from 'node:v8'
import t from 'tap'
import { Body } from '../../dist/http/body.js'
import { Page } from '../../dist/store/page.js'
import { CACHEABLE } from '../support/origin.js'
import { secureSite } from '../support/secure-site.js'
import { times, until } from '../support/waiting.js'

const MB = 2 ** 20
const LIMIT_MB = 256
const MEMORY_MB = 32
const READERS = 330
const BROKE_OFF = 'broke off slow clients who held too much memory'

const bodyOf = (path) => Buffer.alloc(path === '/large' ? 12 * MB : MB, path)

async function siteWithStalledReaders(t, script, memoryMB = MEMORY_MB) {
  const site = await secureSite(t, script, { cache: { maxMemory: `${memoryMB}MB` } })
  const { proxy, trust } = site
  const sessions = times(3, () => connect(proxy.url, { ...trust, settings: { initialWindowSize: 1000 } }))
  t.teardown(() => {
    for (const session of sessions) session.destroy()
  })
  let asked = 0
  return {
    ...site,
    bytes: async () => (await proxy.herdgate.status()).store.bytes,
    brokenOff: () =>
      proxy.logs.reduce((sum, { msg, clients }) => (msg === BROKE_OFF ? sum + clients : sum), 0),
    stall: (path, headers) =>
      sessions[asked++ % sessions.length]
        .request({ ':path': path, ':authority': 'shop.test', ...headers })
        .on('error', () => {}),
  }
}

const arrivals = {
  'come whole': async (stream) => void (await once(stream, 'response')),
  async 'are sent as they come'(stream, proxy, unfinished) {
    const headCame = once(stream, 'response')
    await proxy.stream()
    await headCame
    unfinished.pop()()
  },
}

for (const [how, arrive] of Object.entries(arrivals))
  t.test(`those who have longest held pages that ${how} are broken off at the limit`, async (t) => {
    const unfinished = []
    const site = await siteWithStalledReaders(t, ({ url }, response) => {
      const body = bodyOf(url)
      if (how === 'come whole') return { headers: CACHEABLE, body }
      response.writeHead(200, CACHEABLE).write(body.subarray(0, 100))
      unfinished.push(() => response.end(body.subarray(100)))
    })
    const streams = []
    let peak = 0
    while (streams.length < READERS) {
      if (streams.length === LIMIT_MB - 6) t.equal(site.brokenOff(), 0, 'nobody is before that')
      streams.push(site.stall(`/${streams.length}/`))
      await arrive(streams.at(-1), site.proxy, unfinished)
      await site.proxy.settled()
      peak = Math.max(peak, await site.bytes())
    }
    t.ok(peak > LIMIT_MB * MB && peak < (LIMIT_MB + MEMORY_MB) * MB, `peak of ${peak}`)

    await nextTurn()
    const count = site.brokenOff()
    if (how !== 'come whole') t.ok(queryObjects(Page) < MEMORY_MB, 'they do not keep the pages as well')
    await until(() => streams.filter(({ closed }) => closed).length === count)
    t.same(
      streams.map(({ rstCode }) => rstCode === constants.NGHTTP2_INTERNAL_ERROR),
      times(READERS, (at) => at < count),
    )
    t.ok((await buffer(streams[count])).equals(bodyOf(`/${count}/`)), 'the next gets all of its page')
    for (const stream of streams) stream.close(constants.NGHTTP2_CANCEL)
    await site.proxy.herdgate.purge({ all: true, hard: true })
    await until(async () => (await site.bytes()) === 0)
  })

t.test('so are the readers of a hit, whichever way it is sent', async (t) => {
  const site = await siteWithStalledReaders(t, ({ url }) => ({ headers: CACHEABLE, body: bodyOf(url) }))
  const { proxy, trust } = site
  await proxy.get('/large', {}, trust)
  const readers = [
    await proxy.open('/large', { connection: 'keep-alive' }, trust),
    await proxy.open('/large', { connection: 'by-fastify' }, trust),
  ]
  const stream = site.stall('/large')
  await once(stream, 'response')
  await proxy.herdgate.purge({ all: true, hard: true })
  for (let count = 0; count < READERS && site.brokenOff() === 0; count++)
    await once(site.stall(`/${count}/`), 'response')

  t.equal(site.brokenOff(), 3)
  for (const reader of readers) await t.rejects(buffer(reader), { code: 'ECONNRESET' })
  await until(() => stream.rstCode === constants.NGHTTP2_INTERNAL_ERROR)
})

t.test('one who holds a page does not also hold the body that it was made from', async (t) => {
  const site = await siteWithStalledReaders(t, ({ url }) => ({ headers: CACHEABLE, body: bodyOf(url) }))
  for (let count = 0; count < 20; count++) await once(site.stall(`/${count}/`), 'response')
  const bodies = queryObjects(Body)
  t.ok(bodies < 5, `${bodies} bodies`)
})

t.test('a whole body that belongs to no page counts while it is sent', async (t) => {
  const site = await siteWithStalledReaders(t, ({ url }) => ({
    headers: { 'cache-control': 'private' },
    body: url === '/pass' ? Buffer.alloc(20_000) : bodyOf(url),
  }))
  for (const [path, headers, bytes] of [
    ['/pass', { cookie: 'session=ann' }, 20_000],
    ['/large', { range: 'bytes=0-9999' }, 12 * MB],
  ]) {
    const stream = site.stall(path, headers)
    await once(stream, 'response')
    t.equal(await site.bytes(), bytes, path)
    stream.close(constants.NGHTTP2_CANCEL)
    await until(async () => (await site.bytes()) === 0)
  }
})

t.test('so does the start of one that proves too large before its reader has joined', async (t) => {
  const unended = (_, response) => void response.writeHead(200, CACHEABLE).write(Buffer.alloc(17 * MB))
  const site = await siteWithStalledReaders(t, unended, 8)
  const stream = site.stall('/')
  await once(stream, 'response')
  t.ok((await site.bytes()) > 3 * MB)
  stream.close(constants.NGHTTP2_CANCEL)
  await until(async () => (await site.bytes()) === 0)
})

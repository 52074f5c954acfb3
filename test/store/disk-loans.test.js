// With memory full, a page from the disk is only lent: it takes no flight, and just one coding is read.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { Agent } from 'node:http'
import { connect } from 'node:http2'
import { Agent as SecureAgent } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { gunzipSync } from 'node:zlib'
import { open } from 'lmdb'
import t from 'tap'
import { LoanTerm } from '../../dist/herd/loan-term.js'
import { seal, unseal } from '../../dist/store/envelope.js'
import { LentPage, plainForm } from '../../dist/store/forms.js'
import { certificate } from '../support/certificate.js'
import { rawClient } from '../support/client.js'
import { databasePid, diskSite, KB } from '../support/disk.js'
import { scriptedOrigin } from '../support/origin.js'
import { scratchDirectory } from '../support/proxy.js'
import { BROWSER } from '../support/visitors.js'
import { times, until } from '../support/waiting.js'

const GZIP = { 'accept-encoding': 'br, gzip' }
const bodyOf = (path) => `${`<html>${path} `.padEnd(20 * KB, path)}</html>`

/** Each of `visits`, a path or a path and headers, is then on disk only, behind a full memory. */
async function fullSite(t, visits, settings, trust) {
  const origin = await scriptedOrigin(t, ({ url, headers }) => ({
    headers: {
      'content-type': /\.css/.test(url) ? 'text/css' : 'text/html',
      'cache-control': `max-age=${/brief/.test(url) ? 5 : 600}`,
      'surrogate-key': url.split('/')[1],
      etag: '"one"',
      age: '2',
      ...(/varies/.test(url) && { vary: 'X-Kind' }),
    },
    body: bodyOf(url + (headers['x-kind'] ?? '')),
  }))
  const site = await diskSite(t, { origin: origin.url, cache: { maxMemory: '1MB' }, ...settings })
  const get = (path, headers) => site.proxy.get(path, headers, trust)
  for (const visit of visits) await get(...[visit].flat())
  await site.restart({}, () => site.proxy.clock.advance(1000))
  for (let count = 0; count < 60; count++) await get(`/filler/${count}`)
  await site.proxy.settled()
  return Object.assign(site, {
    /** The answer to what `ask` sends, which must be lent: it takes no flight, and just one read. */
    async lent(ask) {
      const { clock, pending } = site.proxy
      const timers = t.capture(clock, 'after', clock.after)
      const pid = databasePid()
      process.kill(pid, 'SIGSTOP')
      const answer = ask()
      await until(async () => (await pending()).waiters === 1)
      const flights = (await pending()).pages
      process.kill(pid, 'SIGCONT')
      await answer
      // Each batch of reads sets one such timer.
      const reads = timers().filter(({ args }) => /giveUp/.test(args[1])).length
      t.same({ flights, reads }, { flights: 0, reads: 1 })
      return answer
    },
    builds: (path) => origin.seen.filter((seen) => seen.endsWith(` ${path}`)).length,
  })
}

for (const workers of [1, 2])
  t.test(`each kind of request gets its form of the page, with ${workers} workers`, async (t) => {
    const site = await fullSite(t, ['/zipped', '/plain', '/part', '/head', '/same'], { workers })
    const { get } = site.proxy
    const zipped = await site.lent(() => get('/zipped', GZIP))
    const others = [
      await site.lent(() => get('/plain', { 'accept-encoding': 'br' })),
      await site.lent(() => get('/part', { ...GZIP, range: 'bytes=6-10' })),
      await site.lent(() => get('/head', {}, { method: 'HEAD' })),
      await site.lent(() => get('/same', { ...GZIP, 'if-none-match': 'W/"one"' })),
    ]
    t.equal(String(gunzipSync(zipped.bytes)), bodyOf('/zipped'))
    t.has(zipped.headers, { 'content-encoding': 'gzip', etag: 'W/"one"', vary: 'Accept-Encoding' })
    t.has(others, [
      { status: 200, body: bodyOf('/plain'), headers: { etag: '"one"', vary: 'Accept-Encoding' } },
      { status: 206, body: '/part' },
      { status: 200, headers: { 'content-length': String(bodyOf('/head').length) } },
      { status: 304 },
    ])
    for (const { cache } of [zipped, ...others]) t.match(cache, /; hit; ttl=/)
    t.equal((await get('/zipped')).body, bodyOf('/zipped'))
    t.equal((await get('/new')).body, bodyOf('/new'))
  })

for (const scheme of ['http', 'https'])
  t.test(`${scheme}: on a kept-alive connection, it is sent as it would be from memory`, async (t) => {
    const { cert, files } = await certificate(t, 'shop.test')
    const trust = { ca: cert, servername: 'shop.test' }
    const site = await fullSite(t, ['/plain', '/zipped'], scheme === 'https' && { tls: files }, trust)
    const agent = new (scheme === 'https' ? SecureAgent : Agent)({ keepAlive: true })
    t.teardown(() => agent.destroy())
    const get = (path, headers) => site.proxy.get(path, headers, { ...trust, agent })
    const asks = [() => get('/plain'), () => get('/zipped', { 'accept-encoding': 'gzip' })]
    for (const ask of asks) {
      const lent = await site.lent(ask)
      await ask()
      const { rawHeaders, bytes } = await ask()
      t.same([lent.rawHeaders, lent.body], [rawHeaders, String(bytes)])
    }
  })

t.test('it counts once as a hit, in the totals, the ranking and the access log', async (t) => {
  const access = join(scratchDirectory(t), 'access.log')
  const site = await fullSite(t, ['/closed', '/kept'], { log: { access } })
  const agent = new Agent({ keepAlive: true })
  t.teardown(() => agent.destroy())
  const { get, herdgate, clock } = site.proxy
  clock.advance(500_000)
  await site.lent(() => get('/closed'))
  await site.lent(() => get('/kept', {}, { agent }))
  t.equal((await herdgate.status()).requests.hit, 2)
  const asked = (await herdgate.pages()).filter(({ requestRate }) => requestRate > 1 / 61)
  t.same(asked.map(({ url }) => url).sort(), ['http://shop.test/closed', 'http://shop.test/kept'])
  await herdgate.close(0)
  const hits = () =>
    readFileSync(access, 'utf8').match(/"path":"[^"]+","status":200,"bytes":\d+,"outcome":"hit"/g)
  await until(() => hits()?.length === 2)
  t.match(hits(), [/closed.*:20487,/, /kept.*:20487,/])
})

t.test("bytes that are damaged, or another page's, are not sent", async (t) => {
  const site = await fullSite(t, ['/a', '/b', '/c'])
  await site.restart({}, async () => {
    const file = open({ path: join(site.directory, 'pages-v2'), encoding: 'binary', keyEncoding: 'binary' })
    const pages = new Map()
    for (const { key, value } of file.getRange({ start: Buffer.from('c') })) {
      const serial = key.readUIntBE(1, 6)
      pages.set(serial, [...(pages.get(serial) ?? []), { key, value: Buffer.from(value) }])
    }
    const [a, b, c] = ['/a', '/b', '/c'].map((path) =>
      [...pages.values()].find(([{ value }]) => value.includes(`shop.test${path}"`)),
    )
    for (const [at, { key }] of a.entries()) await file.put(key, b[at].value)
    await file.put(c[1].key, c[1].value.fill('!', 0, 1))
    await file.close()
  })
  for (let count = 0; count < 60; count++) await site.proxy.get(`/more/${count}`)
  for (const path of ['/a', '/c'])
    t.same([(await site.proxy.get(path)).body, site.builds(path)], [bodyOf(path), 2])
})

t.test('a lent page is only for those who could have it from memory', async (t) => {
  const kinds = ['a', 'b'].map((kind) => ['/varies', { 'x-kind': kind }])
  const site = await fullSite(t, [...kinds, '/brief', '/page', '/style.css', '/page.png'])
  const { get, clock } = site.proxy
  clock.advance(6000)
  t.match(await get('/varies', { 'x-kind': 'a' }), { body: bodyOf('/variesa'), cache: /; hit/ })
  t.match((await get('/brief')).cache, /fwd=/)
  t.match((await get('/page', { cookie: 'session=1' })).cache, /fwd=bypass/)
  t.match((await get('/page.png', { cookie: 'session=1' })).cache, /fwd=bypass/)
  t.match((await site.lent(() => get('/style.css', { cookie: 'session=1' }))).cache, /; hit/)
})

t.test('it is judged by the rules in force', async (t) => {
  const route = (ttl) => ({ routes: [{ path: '/*', ttl, override: true }] })
  const site = await fullSite(t, [['/whole', BROWSER]], route('1h'))
  await site.proxy.reload({ ...site.settings, ...route('1m'), cache: { ...site.settings.cache, jitter: 0 } })
  t.match((await site.proxy.get('/whole', { ...BROWSER, ...GZIP })).cache, /; hit; ttl=59$/)
})

t.test('so is one whose lifetime a start with other settings would not give it', async (t) => {
  const site = await fullSite(t, [['/whole', BROWSER]], { routes: [{ path: '/*', ttl: '1h' }] })
  await site.restart({ routes: [{ path: '/*', ttl: '1s' }] })
  for (let count = 0; count < 60; count++) await site.proxy.get(`/more/${count}`)
  t.match((await site.proxy.get('/whole', BROWSER)).cache, /fwd=/)
})

t.test('or with another jitter', async (t) => {
  const site = await fullSite(t, [])
  site.proxy.clock.dice = 0.5
  await site.proxy.get('/page')
  await site.restart({ cache: { ...site.settings.cache, jitter: 0 } }, () => site.proxy.clock.advance(1000))
  for (let count = 0; count < 60; count++) await site.proxy.get(`/more/${count}`)
  t.match((await site.proxy.get('/page')).cache, /; hit; ttl=597$/)
})

t.test('a visitor who leaves while the disk is read is counted and logged', async (t) => {
  const access = join(scratchDirectory(t), 'access.log')
  const site = await fullSite(t, ['/stored'], { log: { access } })
  const status = () => site.proxy.herdgate.status()
  const pid = databasePid()
  process.kill(pid, 'SIGSTOP')
  for (const [index, path] of ['/stored', '/absent'].entries()) {
    const client = await rawClient(t, site.proxy.url)
    await client.send(`GET ${path} HTTP/1.1\r\nHost: shop.test\r\n\r\n`)
    await until(async () => (await status()).pending.waiters === index + 1)
    client.socket.resetAndDestroy()
    await until(async () => (await status()).connections === 0)
  }
  process.kill(pid, 'SIGCONT')
  await until(async () => (await status()).requests.left === 1)
  await site.proxy.herdgate.close(0)
  const unsent = () => readFileSync(access, 'utf8').match(/(?<="bytes":0,"outcome":")\w+/g)
  await until(() => unsent()?.length === 2)
  t.same(unsent(), ['hit', 'left'])
})

t.test('a lent page cannot be read after its term', async (t) => {
  const offer = { terms: ['digest', 'key', 200], bodyLength: 3, plainLead: 'HTTP/1.1 200 OK\r\n' }
  const loan = { bytes: plainForm(Buffer.from('green tea'), offer), age: 0, term: new LoanTerm() }
  const page = LentPage.in(loan, 'digest', 'key', 0)
  t.equal(String(page.body), 'tea')
  loan.term.end()
  for (const read of [() => page.body, () => page.fields, () => page.withTail('\r\n')])
    t.throws(read, /after their term/)
})

t.test('a purge beats a loan, whichever comes first, and a hung disk sends it to the origin', async (t) => {
  const site = await fullSite(t, ['/early/1', '/late/1', '/hung'])
  const { get, clock } = site.proxy
  const pid = databasePid()
  process.kill(pid, 'SIGSTOP')
  const early = site.purge({ tags: 'early' })
  const replies = Promise.all([get('/early/1'), get('/late/1')])
  await until(async () => (await site.proxy.pending()).waiters === 2)
  const late = site.purge({ tags: 'late' })
  process.kill(pid, 'SIGCONT')
  await Promise.all([early, late, replies])
  t.same(['/early/1', '/late/1'].map(site.builds), [2, 2])

  process.kill(pid, 'SIGSTOP')
  const hung = get('/hung')
  await until(() => clock.pending(2000))
  clock.advance(2000)
  t.same([(await hung).body, site.builds('/hung')], [bodyOf('/hung'), 2])
  process.kill(pid, 'SIGCONT')
})

t.test('a slow client gets its own bytes, while other pages are read', async (t) => {
  const paths = times(400, (n) => `/slow/${n}/`)
  const others = times(200, (n) => `/other/${n}/`)
  const site = await fullSite(t, [...paths, ...others])
  const client = await rawClient(t, site.proxy.url)
  client.socket.pause()
  const requestFor = (path, more = '') => `GET ${path} HTTP/1.1\r\nHost: shop.test\r\n${more}\r\n`
  await client.send(
    paths.map((path) => requestFor(path)).join('') + requestFor('/end', 'Connection: close\r\n'),
  )
  for (const path of [...others, ...others]) await site.proxy.get(path)
  client.socket.resume()
  await client.closed
  const bodies = client.received
    .split('HTTP/1.1 200')
    .slice(1)
    .map((answer) => answer.split('\r\n\r\n')[1])
  t.same(
    paths.filter((path, at) => bodies[at] !== bodyOf(path)),
    [],
  )
})

t.test('so does one whose HTTP/2 window is shut', async (t) => {
  const { cert, files } = await certificate(t, 'shop.test')
  const trust = { ca: cert, servername: 'shop.test' }
  const site = await fullSite(t, ['/first', '/second'], { tls: files }, trust)
  const session = connect(site.proxy.url, { ...trust, settings: { initialWindowSize: 100 } })
  t.teardown(() => session.destroy())
  const first = session.request({ ':path': '/first', ':authority': 'shop.test' })
  const [head] = await once(first, 'response')
  const second = await text(session.request({ ':path': '/second', ':authority': 'shop.test' }))
  t.match(head['cache-status'], /; hit/)
  t.same([await text(first), second], ['/first', '/second'].map(bodyOf))
})

t.test('a database with another layout is discarded', async (t) => {
  const site = await diskSite(t)
  await site.version('/tea')
  await site.restart({}, async () => {
    const file = open({ path: join(site.directory, 'pages-v2'), encoding: 'binary' })
    const key = [0, 'header', 0]
    await file.put(key, seal({ ...unseal(file.get(key)).facts, layout: undefined }))
    await file.close()
  })
  t.equal(await site.version('/tea'), 2)
  t.ok(site.proxy.logs.some(({ err }) => /layout of another version/.test(err?.message)))
})

// With memory full, a page from the disk is only lent: it takes no flight, and just one coding is read.
import { once } from 'node:events'
import { connect } from 'node:http2'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { text } from 'node:stream/consumers'
import { gunzipSync } from 'node:zlib'
import { open } from 'lmdb'
import t from 'tap'
import { ReplyReader } from '../../dist/disk/replies.js'
import { Writer } from '../../dist/server/writer.js'
import { seal, unseal } from '../../dist/store/envelope.js'
import { certificate } from '../support/certificate.js'
import { rawClient } from '../support/client.js'
import { databasePid, diskSite, KB } from '../support/disk.js'
import { scriptedOrigin } from '../support/origin.js'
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
    builds: (path) => origin.seen.filter((seen) => seen.endsWith(` ${path}`)).length,
  })
}

for (const workers of [1, 2])
  t.test(`each kind of request gets its form of the page, with ${workers} workers`, async (t) => {
    const site = await fullSite(t, ['/zipped', '/plain', '/part', '/head', '/same'], { workers })
    const { get } = site.proxy
    const [zipped, ...others] = await Promise.all([
      get('/zipped', GZIP),
      get('/plain', { 'accept-encoding': 'br' }),
      get('/part', { ...GZIP, range: 'bytes=6-10' }),
      get('/head', {}, { method: 'HEAD' }),
      get('/same', { ...GZIP, 'if-none-match': 'W/"one"' }),
    ])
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

t.test('a lent page is only for those who could have it from memory', async (t) => {
  const kinds = ['a', 'b'].map((kind) => ['/varies', { 'x-kind': kind }])
  const site = await fullSite(t, [...kinds, '/brief', '/page', '/style.css'])
  const { get, clock } = site.proxy
  clock.advance(6000)
  t.match(await get('/varies', { 'x-kind': 'a' }), { body: bodyOf('/variesa'), cache: /; hit/ })
  t.match((await get('/brief')).cache, /fwd=/)
  t.match((await get('/page', { cookie: 'session=1' })).cache, /fwd=bypass/)
  t.match((await get('/style.css', { cookie: 'session=1' })).cache, /; hit/)
})

t.test('it is judged by the rules in force', async (t) => {
  const route = (ttl) => ({ routes: [{ path: '/*', ttl, override: true }] })
  const site = await fullSite(t, [['/whole', BROWSER]], route('1h'))
  await site.proxy.reload({ ...site.settings, ...route('1m'), cache: { ...site.settings.cache, jitter: 0 } })
  t.match((await site.proxy.get('/whole', { ...BROWSER, ...GZIP })).cache, /; hit; ttl=59$/)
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

function reply(page) {
  const head = Buffer.alloc(20)
  head.writeUInt32BE(16 + page.length, 0)
  head.writeUInt32BE(page.length, 16)
  return Buffer.concat([head, Buffer.from(page)])
}

t.test('lent bytes are not sent once their buffer has been read into again', async (t) => {
  const found = []
  const reader = new ReplyReader((each) => found.push(each))
  const buffer = Buffer.alloc(64)
  for (const page of ['mine', 'ours']) reader.take(buffer, reply(page).copy(buffer))
  const socket = new PassThrough()
  const send = ({ page, term }) =>
    new Writer(socket, false).parts({ head: Buffer.from('>'), body: page }, term)
  t.throws(() => send(found[0]), /overwritten/)
  send(found[1])
  t.equal(await text(socket.end()), '>ours')
})

t.test('replies may be cut anywhere', async (t) => {
  const stream = Buffer.concat([reply('tea'), Buffer.alloc(8), reply('coffee')])
  for (let size = 1; size <= stream.length; size++) {
    const pages = []
    const reader = new ReplyReader((found) => pages.push(found?.page.toString()))
    const buffer = Buffer.alloc(size + 8, 9)
    for (let at = 0; at < stream.length; at += size)
      reader.take(buffer, stream.copy(buffer, 0, at, at + size))
    t.same(pages, ['tea', undefined, undefined, 'coffee'], `${size} at a time`)
  }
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

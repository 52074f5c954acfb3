import { brotliDecompressSync, gunzipSync, gzipSync } from 'node:zlib'
import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'

const HTML = '<p>Half price today.</p>'.repeat(100)
const TEXT = { ...CACHEABLE, 'content-type': 'text/html' }
const decode = ({ headers, bytes }) =>
  String({ br: brotliDecompressSync, gzip: gunzipSync }[headers['content-encoding']]?.(bytes) ?? bytes)

t.test('one fetch serves every encoding, by q-value, and brotli wins a tie', async (t) => {
  const { origin, proxy } = await site(t, [{ headers: TEXT, body: HTML }])
  await proxy.get('/', { 'accept-encoding': 'gzip' })
  await proxy.settled()
  const choices = {
    'gzip, deflate, br, zstd': 'br',
    GZIP: 'gzip',
    'br;q=0.5, gzip': 'gzip',
    '*': 'br',
    'br;q=0, *': 'gzip',
    'gzip;q=0': undefined,
    'identity, gzip;q=0.5': undefined,
    zstd: undefined,
    '': undefined,
  }
  for (const [accepted, coding] of Object.entries(choices)) {
    const reply = await proxy.get('/', { 'accept-encoding': accepted, connection: 'keep-alive' })
    t.same(
      [reply.headers['content-encoding'], reply.headers.vary, decode(reply)],
      [coding, 'Accept-Encoding', HTML],
      accepted,
    )
    t.equal(
      (await proxy.get('/', { 'accept-encoding': accepted, 'if-none-match': reply.headers.etag })).status,
      304,
    )
  }
  t.equal(origin.seen.length, 1)
})

t.test('no-transform pages and images are left alone', async (t) => {
  const { proxy } = await site(t, [
    { headers: { ...TEXT, 'cache-control': 'max-age=60, no-transform' }, body: HTML },
    { headers: { ...TEXT, 'content-type': 'image/png' }, body: HTML },
  ])
  for (const path of ['/page', '/image']) {
    await proxy.get(path)
    await proxy.settled()
    t.has(await proxy.get(path, { 'accept-encoding': 'br' }), {
      body: HTML,
      headers: { 'content-encoding': undefined, vary: undefined },
    })
  }
})

t.test('an origin that compresses unasked still gives each visitor something readable', async (t) => {
  const zipped = gzipSync(HTML)
  const { proxy } = await site(t, ({ url }) => ({
    headers: {
      ...TEXT,
      'content-encoding': 'gzip',
      ...(url === '/fixed' && { 'cache-control': 'max-age=60, no-transform' }),
    },
    body: url === '/broken' ? zipped.subarray(0, 40) : zipped,
  }))
  t.equal((await proxy.get('/')).body, HTML)
  await proxy.settled()
  t.equal(decode(await proxy.get('/', { 'accept-encoding': 'br' })), HTML)
  t.equal(decode(await proxy.get('/fixed', { 'accept-encoding': 'gzip' })), HTML)
  t.equal((await proxy.get('/broken')).status, 502)
})

t.test('conditionals, HEAD and ranges are answered from the store', async (t) => {
  const modified = 'Tue, 01 Dec 2026 00:00:00 GMT'
  const { origin, proxy } = await site(t, [
    { headers: { ...CACHEABLE, etag: '"v1"', 'last-modified': modified }, body: '0123456789' },
  ])
  await proxy.get('/')
  const whole = [200, '0123456789']
  const cases = [
    [{ 'if-none-match': '"v0", W/"v1"' }, [304, '']],
    [{ 'if-none-match': '*' }, [304, '']],
    [{ 'if-none-match': '"v0"', 'if-modified-since': modified }, whole],
    [{ 'if-modified-since': modified }, [304, '']],
    [{ 'if-modified-since': 'Mon, 30 Nov 2026 00:00:00 GMT' }, whole],
    [{ 'if-modified-since': '2030' }, whole],
    [{ range: 'bytes=0-1' }, [206, '01', 'bytes 0-1/10']],
    [{ range: 'bytes=8-99' }, [206, '89', 'bytes 8-9/10']],
    [{ range: 'bytes=-3' }, [206, '789', 'bytes 7-9/10']],
    [{ range: 'bytes=-99' }, [206, '0123456789', 'bytes 0-9/10']],
    [{ range: 'bytes=10-' }, [416, '', 'bytes */10']],
    [{ range: 'bytes=0-1,5-6' }, whole],
    [{ range: 'lines=0-1' }, whole],
    [{ range: 'bytes=0-1', 'if-range': '"v1"' }, [206, '01', 'bytes 0-1/10']],
    [{ range: 'bytes=0-1', 'if-range': modified }, [206, '01', 'bytes 0-1/10']],
    [{ range: 'bytes=0-1', 'if-range': 'W/"v1"' }, whole],
    [{ range: 'bytes=0-1', 'if-range': '"v0"' }, whole],
  ]
  for (const [headers, [status, body, range]] of cases) {
    const reply = await proxy.get('/', headers)
    t.same(
      [reply.status, reply.body, reply.headers['content-range']],
      [status, body, range],
      JSON.stringify(headers),
    )
  }
  t.has(await proxy.get('/', {}, { method: 'HEAD' }), { body: '', headers: { 'content-length': '10' } })
  t.equal(origin.seen.length, 1)
})

t.test("Herdgate's own ETag follows the content, and is never sent to the origin", async (t) => {
  const { origin, proxy, clock } = await site(
    t,
    ['same', 'same', 'other'].map((body) => ({ headers: CACHEABLE, body })),
  )
  const { etag } = (await proxy.get('/')).headers
  for (const status of [304, 200]) {
    clock.advance(60_000)
    t.equal((await proxy.get('/', { 'if-none-match': etag })).status, status)
  }
  t.notMatch(origin.requests.flatMap(({ rawHeaders }) => rawHeaders).join(), /if-none-match/i)
})

t.test("Age is true, and Herdgate's Cache-Status follows that of a cache behind it", async (t) => {
  const { proxy, clock } = await site(t, [
    { headers: { ...CACHEABLE, age: '20', 'cache-status': 'Inner; hit' } },
  ])
  await proxy.get('/')
  for (const age of [27, 34]) {
    clock.advance(7000)
    t.has((await proxy.get('/', { connection: 'keep-alive' })).headers, {
      age: String(age),
      'cache-status': `Inner; hit, Herdgate; hit; ttl=${60 - age}`,
    })
  }
  t.equal((await proxy.get('/cold', { 'cache-control': 'only-if-cached' })).status, 504)
})

t.test('an empty body that claims to be compressed is an empty body', async (t) => {
  const { proxy } = await site(t, [
    { status: 301, headers: { ...CACHEABLE, location: '/new', 'content-encoding': 'gzip' } },
  ])
  t.has(await proxy.get('/'), { status: 301, body: '' })
})

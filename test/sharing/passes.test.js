import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'
import { barrier } from '../support/waiting.js'

const personal = (headers) => (request) => ({
  headers,
  body: request.headers.cookie ?? request.headers.authorization ?? 'anonymous',
})

t.test(
  'a request with a cookie or credentials is not stored, served from the store or joined to a flight',
  async (t) => {
    for (const [name, value] of [
      ['cookie', 'session=ann'],
      ['cookie', '_ga=1; nameless'],
      ['authorization', 'Basic ann'],
    ]) {
      const hold = barrier()
      const { proxy } = await site(t, (request) => ({
        ...personal(CACHEABLE)(request),
        after: request.number === 2 ? hold : undefined,
      }))
      const asAnn = async () => (await proxy.get('/', { [name]: value })).body
      t.equal(await asAnn(), value)
      const anonymous = proxy.get('/')
      await hold.reached
      t.equal(await asAnn(), value)
      hold.open()
      t.equal((await anonymous).body, 'anonymous')
      t.equal(await asAnn(), value)
    }
  },
)

t.test('a visitor with cookies is given a stored static file, and nothing else', async (t) => {
  const files = {
    '/a.css': { 'content-type': 'text/css', etag: '"1"' },
    '/a.png': { 'content-type': 'image/png', 'last-modified': 'Tue, 01 Dec 2026 00:00:00 GMT' },
    '/unvalidated.png': { 'content-type': 'image/png' },
    '/varies.png': { 'content-type': 'image/png', etag: '"1"', vary: 'Cookie' },
    '/page.css': { 'content-type': 'text/html', etag: '"1"' },
  }
  const { proxy } = await site(t, ({ url }) => ({ headers: { ...CACHEABLE, ...files[url] } }))
  const served = []
  for (const path of Object.keys(files)) {
    await proxy.get(path)
    if (/; hit/.test((await proxy.get(path, { cookie: 'session=1' })).cache)) served.push(path)
  }
  t.same(served, ['/a.css', '/a.png'])
})

t.test('Authorization shares only what the origin calls public', async (t) => {
  const { origin, proxy } = await site(t, ({ url }) => ({
    headers: { 'cache-control': decodeURIComponent(url.slice(1)) },
  }))
  for (const path of ['/public,max-age=60', '/s-maxage=60']) {
    await proxy.get(path, { authorization: 'Basic ann' })
    await proxy.settled()
    await proxy.get(path, { authorization: 'Basic bob' })
  }
  t.same(origin.seen, ['GET /public,max-age=60', 'GET /s-maxage=60', 'GET /s-maxage=60'])
})

t.test('a route that says pass catches other spellings of its path', async (t) => {
  const routes = [
    { path: '/account/**', cache: false },
    { path: '/café', cache: false },
    { path: '/**', ttl: '60s' },
  ]
  const { origin, proxy } = await site(t, [{}], { routes })
  const spellings = [
    '/account',
    '/account/',
    '/account/a/b',
    '//account//a',
    '/%61ccount/a',
    '/ACCOUNT/a',
    '/x/../account/a',
    '/./account/a',
    '/x/%2e%2e/account/a',
    '/account%2Fa',
    '/account\\a',
    '/account;x/a',
    '/account/../x',
    '/account//',
    '/account/%0a',
    '/caf%c3%a9/',
  ]
  for (const path of spellings) t.match((await proxy.get(path)).cache, /fwd=bypass; detail=route/, path)
  t.same(
    origin.seen,
    spellings.map((path) => `GET ${path}`),
  )
  t.match((await proxy.get('/accounting')).cache, /stored/)
})

t.test('routes match by segment, depth and host, and the first wins', async (t) => {
  const routes = [
    { path: '/one/*', ttl: '1s' },
    { path: '/one/**', ttl: '2s' },
    { path: '/exact', ttl: '3s' },
    { path: '/**', host: '*.eu.test', ttl: '4s' },
    { path: '/**/*.xml', ttl: '5s' },
    { path: '/', ttl: '6s' },
    { path: '/**', ttl: '7s' },
  ]
  const { proxy } = await site(t, [{}], { routes })
  const expected = {
    '/one/a': 1,
    '/one/a/': 1,
    '/one/a?b/c': 1,
    '/one/a/b': 2,
    '/one': 2,
    '/exact': 3,
    '/exact/': 3,
    '/exact/a': 7,
    '/a/b.xml': 5,
    '/b.xml': 5,
    '/': 6,
    '/.well-known/a': 7,
    '//a//b': 7,
    '/%zz': 7,
  }
  for (const [path, ttl] of Object.entries(expected))
    t.match((await proxy.get(path)).cache, `ttl=${ttl};`, path)
  t.match((await proxy.get('/', { host: 'de.eu.test:8080' })).cache, 'ttl=4;')
})

t.test("visitors' reloads do not expire a page, and do not reach the origin", async (t) => {
  const { origin, proxy } = await site(t, [{ headers: CACHEABLE }])
  for (const headers of [
    { 'cache-control': 'no-cache, no-store' },
    { 'cache-control': 'no-cache', pragma: 'no-cache' },
    { 'cache-control': 'max-age=0' },
    { 'cache-control': 'no-store' },
  ])
    await proxy.get('/', headers)
  t.equal(origin.seen.length, 1)
  t.notMatch(origin.requests[0].rawHeaders.join(), /no-cache/)
})

t.test('a write invalidates a declared lifetime but not a supplied one', async (t) => {
  const { proxy } = await site(
    t,
    ({ method, url, headers }) =>
      method === 'GET'
        ? { headers: CACHEABLE }
        : { status: url === '/failed' ? 500 : 303, headers: { location: headers['x-to'] ?? '/nowhere' } },
    { routes: [{ path: '/product', ttl: '60s' }] },
  )
  const survives = async (path, target, headers) => {
    await proxy.get(path)
    await proxy.get(target, headers, { method: 'POST', body: 'a=1' })
    return /; hit/.test((await proxy.get(path)).cache)
  }
  t.equal(await survives('/declared', '/declared'), false)
  t.equal(await survives('/named', '/form', { 'x-to': '/named' }), false)
  t.equal(await survives('/product', '/product'), true)
  t.equal(await survives('/failed', '/failed'), true)
  t.equal(
    await survives('/foreign', '/form', { host: 'other.test', 'x-to': 'http://shop.test/foreign' }),
    true,
  )
})

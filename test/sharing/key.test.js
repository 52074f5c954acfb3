import t from 'tap'
import { rawExchange } from '../support/client.js'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'

const numbered =
  (headers = CACHEABLE) =>
  ({ number }) => ({ headers, body: `page ${number}` })

t.test('scheme, host, port and the target as sent each make their own page', async (t) => {
  const { origin, proxy } = await site(t, numbered())
  const requests = [
    ['/a/b'],
    ['//a//b'],
    ['/a/%62'],
    ['/a/./b'],
    ['/A/b'],
    ['/a/b?'],
    ['/a/b?x=1&y=2'],
    ['/a/b?y=2&x=1'],
    ['/%e4'],
    ['/%E4'],
    ['/a/b', { host: 'other.test' }],
    ['/a/b', { host: 'shop.test:8080' }],
    ['/a/b', { 'x-forwarded-proto': 'https' }],
  ]
  for (const round of ['miss', 'hit']) {
    for (const [index, request] of requests.entries())
      t.equal((await proxy.get(...request)).body, `page ${index + 1}`, `${round} ${request[0]}`)
  }
  t.same(
    origin.seen,
    requests.map(([path]) => `GET ${path}`),
  )
  t.equal((await proxy.get('/a/b', { host: 'SHOP.test' })).body, 'page 1')
})

t.test('X-Forwarded-Proto is believed only from a trusted proxy', async (t) => {
  const { origin, proxy } = await site(t, numbered(), { trustedProxies: [] })
  await proxy.get('/', { 'x-forwarded-proto': 'https' })
  t.equal(origin.requests[0].headers['x-forwarded-proto'], 'http')
  t.match((await proxy.get('/')).cache, /; hit/)
})

t.test('a repeated or invalid Host gets 400', async (t) => {
  const { origin, proxy } = await site(t, numbered())
  for (const host of [
    'a\r\nHost: b',
    'a\r\nHost: a',
    'a b',
    'a/b',
    'u@a',
    'a:x',
    'a:99999',
    '',
    'a,b',
    'a?',
    '[::1',
  ]) {
    t.match(
      await rawExchange(t, proxy.url, `GET / HTTP/1.1\r\nHost: ${host}\r\n\r\n`),
      /^HTTP\/1.1 400/,
      host,
    )
  }
  t.same(origin.seen, [])
})

t.test('an absolute target cannot plant a page under another Host', async (t) => {
  const { proxy } = await site(t, numbered())
  await proxy.get('http://evil.test/a')
  t.equal((await proxy.get('/a')).body, 'page 2')
})

t.test('tracking parameters and analytics cookies never reach a shared page', async (t) => {
  const { origin, proxy } = await site(t, numbered(), {
    query: { ignore: 'ref' },
    cookies: { ignore: 'seen_*' },
  })
  await proxy.get('/p?utm_source=a&id=1&gclid=b&ref=c', {
    cookie: '_ga=1; _ga_X=2; _fbp=3; sbjs_first=4; seen_banner=5',
  })
  t.same(origin.seen, ['GET /p?id=1'])
  t.equal(origin.requests[0].headers.cookie, undefined)
  t.equal((await proxy.get('/p?id=1&fbclid=z', { cookie: '_ga=9' })).body, 'page 1')
})

t.test("a shared redirect gives each visitor's own parameters back", async (t) => {
  const { origin, proxy } = await site(t, [
    { status: 301, headers: { ...CACHEABLE, location: '/new?x=1#top' } },
  ])
  const locationFor = async (path) => (await proxy.get(path, { connection: 'keep-alive' })).headers.location
  t.equal(await locationFor('/old?utm_source=ann'), '/new?x=1&utm_source=ann#top')
  t.equal(await locationFor('/old?gclid=bob'), '/new?x=1&gclid=bob#top')
  t.equal(await locationFor('/old'), '/new?x=1#top')
  t.equal(origin.seen.length, 1)
})

t.test('the answer to a shared fetch does not overwrite a cookie that was removed from it', async (t) => {
  const { proxy } = await site(t, [{ headers: { 'set-cookie': ['_ga=new', 'visit=1'] } }])
  t.same((await proxy.get('/', { cookie: '_ga=old' })).headers['set-cookie'], ['visit=1'])
})

t.test('cookies.vary chooses a variant, whatever the order of the cookies', async (t) => {
  const { origin, proxy } = await site(t, numbered(), { cookies: { vary: ['lang', 'currency'] } })
  const bodyFor = async (cookie) => (await proxy.get('/', { cookie })).body
  t.same(
    [
      await bodyFor('lang=de; currency=eur'),
      await bodyFor('lang=fr'),
      await bodyFor('_ga=1;currency=eur; lang=de'),
      await bodyFor(''),
    ],
    ['page 1', 'page 2', 'page 1', 'page 3'],
  )
  t.equal(origin.requests[0].headers.cookie, 'currency=eur; lang=de')
})

t.test('Vary chooses a variant by what the origin was really sent', async (t) => {
  const { proxy } = await site(t, ({ headers }) => ({
    headers: { ...CACHEABLE, vary: 'Accept-Language' },
    body: headers['accept-language'] ?? headers.accept_language ?? 'none',
  }))
  const bodyFor = async (headers) => (await proxy.get('/', headers)).body
  t.equal(await bodyFor({ 'accept-language': 'fr', connection: 'close, accept-language' }), 'none')
  t.equal(await bodyFor({ 'accept-language': 'fr' }), 'fr')
  t.equal(await bodyFor({ 'accept-language': 'en, de' }), 'en, de')
  t.equal(await bodyFor({ 'accept-language': 'DE,en' }), 'en, de')
  await proxy.get('/other', { accept_language: 'xx' })
  t.equal((await proxy.get('/other')).body, 'none')
})

t.test('variants are bounded, and one that is in use outlives a flood of others', async (t) => {
  const { proxy } = await site(t, numbered({ ...CACHEABLE, vary: 'X-Shade' }))
  for (let shade = 0; shade < 200; shade++) {
    t.equal((await proxy.get('/')).body, 'page 1')
    await proxy.get('/', { 'x-shade': shade })
  }
  t.equal((await proxy.herdgate.status()).store.pages, 64)
})

t.test('steering headers never shape a shared page, but reach the origin on a pass', async (t) => {
  const { origin, proxy } = await site(t, numbered())
  const steering = {
    forwarded: 'host=evil',
    'x-forwarded-host': 'evil',
    'x-forwarded-port': 'evil',
    'x-forwarded-prefix': '/evil',
    x_forwarded_host: 'evil',
    'x.forwarded.proto': 'evil',
    'cf-visitor': 'evil',
    'x-original-url': '/evil',
    x_rewrite_url: '/evil',
    'x-http-method-override': 'evil',
    'x-method-override': 'evil',
  }
  await proxy.get('/', { ...steering, 'x-forwarded-for': '203.0.113.7', 'x-custom': 'kept' })
  t.notMatch(origin.requests[0].rawHeaders.join(), /evil/)
  t.has(origin.requests[0].headers, {
    'x-forwarded-host': 'shop.test',
    'x-forwarded-for': '203.0.113.7',
    'x-custom': 'kept',
  })
  await proxy.get('/', { ...steering, cookie: 'session=1' })
  t.has(origin.requests[1].headers, { 'x-forwarded-host': 'evil', 'x-original-url': '/evil' })
})

t.test(
  'under a supplied lifetime the fetch names no visitor, and a 403 is asked again as the visitor',
  async (t) => {
    const { origin, proxy } = await site(
      t,
      ({ url, headers }) =>
        url === '/staff' && !headers['x-forwarded-for'].startsWith('203.')
          ? { status: 403 }
          : { body: 'welcome' },
      { routes: [{ path: '/**', ttl: '60s' }] },
    )
    const owner = {
      'x-forwarded-for': '203.0.113.7',
      'x-real-ip': '203.0.113.7',
      'cf-connecting-ip': '203.0.113.7',
      true_client_ip: '203.0.113.7',
      'cf-ipcountry': 'ZZ',
    }
    await proxy.get('/', owner)
    t.notMatch(origin.requests[0].rawHeaders.join(), /203\.|ZZ|127\.0/)
    t.equal((await proxy.get('/staff', owner)).body, 'welcome')
    t.equal((await proxy.get('/staff')).status, 403)
    t.equal((await proxy.get('/staff', owner)).body, 'welcome')
    t.equal((await proxy.get('/staff')).status, 403)
  },
)

t.test("an untrusted peer's X-Real-IP never reaches the origin", async (t) => {
  const { origin, proxy } = await site(t, [{}], { trustedProxies: [] })
  for (const visitor of ['first', 'later']) {
    await proxy.get('/', { 'x-real-ip': '10.0.0.1' })
    t.equal(origin.requests.at(-1).headers['x-real-ip'], undefined, visitor)
  }
})

t.test('a redirect that only adds a tracking parameter does not become a loop', async (t) => {
  const location = '/promo?utm_source=print'
  const { proxy } = await site(t, ({ url }) => ({
    status: url === location ? 200 : 301,
    headers: { ...CACHEABLE, location },
  }))
  for (const path of [location, '/promo', location, location])
    t.equal((await proxy.get(path)).status, path === location ? 200 : 301)
})

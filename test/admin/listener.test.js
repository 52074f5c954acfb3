import t from 'tap'
import { ADMIN, adminClientOf, adminSite } from '../support/admin.js'
import { CACHEABLE, scriptedOrigin } from '../support/origin.js'
import { spawnProxy } from '../support/process.js'
import { site, testProxy } from '../support/proxy.js'
import { barrier } from '../support/waiting.js'

const PAGE = [{ headers: CACHEABLE, body: 'tea' }]
const bearer = (token) => ({ authorization: `Bearer ${token}` })

t.test('it is off unless configured', async (t) => {
  const { proxy } = await site(t, PAGE)
  t.equal(proxy.herdgate.adminUrl, undefined)
})

t.test('a token guards everything but health and the static files', async (t) => {
  const { admin } = await adminSite(t, PAGE, { admin: { token: 'sesame' } })
  for (const path of ['/healthz', '/readyz', '/', '/main.js', '/uplot.js'])
    t.equal((await admin.get(path)).status, 200, path)
  const wrong = [{}, bearer('sesam'), bearer('sesame2'), bearer('SESAME'), { authorization: 'sesame' }]
  for (const path of ['/metrics', '/api/status', '/api/pages', '/api/insights', '/%61pi/status']) {
    for (const headers of wrong) t.equal((await admin.get(path, headers)).status, 401, path)
    t.equal((await admin.get(path, { authorization: 'bearer sesame' })).status, 200, path)
  }
  for (const path of ['/api/purge', '/api/warm']) {
    t.match(await admin.post(path, { all: true }, bearer('no')), {
      status: 401,
      headers: { 'www-authenticate': 'Bearer' },
      json: { error: 'wrong token' },
    })
  }
  t.equal((await admin.get('/api/status', { ...bearer('sesame'), host: 'ops.test' })).status, 200)
  t.equal((await admin.get('/api/status', { ...bearer('sesame'), origin: 'http://other.test' })).status, 403)
})

t.test("another site's page cannot use a listener with no token", async (t) => {
  const { admin, proxy } = await adminSite(t, PAGE)
  await proxy.get('/')
  const foreign = [
    { origin: 'http://other.test' },
    { origin: 'null' },
    { origin: proxy.url },
    { host: 'other.test' },
    { host: '127.0.0.1.other.test' },
    { host: 'other.test', origin: 'http://other.test' },
  ]
  for (const headers of foreign)
    t.match(await admin.post('/api/purge', { all: true, hard: true }, headers), {
      status: 403,
      body: /foreign/,
    })
  t.match((await proxy.get('/')).cache, /hit/)
  for (const headers of [{ origin: admin.url }, { host: 'LOCALHOST:1234' }, { host: '[::1]:9090' }])
    t.equal((await admin.get('/api/status', headers)).status, 200)
})

t.test('mistakes get an error that names them', async (t) => {
  const { admin } = await adminSite(t, PAGE)
  t.match(await admin.get('/api/nope'), { status: 404, json: { error: /no \/api\/nope/ } })
  t.match(await admin.get('/../package.json'), { status: 404 })
  t.match(await admin.get('/%zz'), { status: 400, json: { error: /%zz/ } })
  t.match(await admin.get('/api/purge'), { status: 405, headers: { allow: 'POST' } })
  t.match(await admin.post('/api/purge', '', { 'content-length': 2 ** 24 }), {
    status: 413,
    json: { error: /larger than 8388608 bytes/ },
  })
  for (const limit of ['0', '-1', 'ten', '1.5', '10001'])
    t.match(await admin.get(`/api/pages?limit=${limit}`), { status: 400, json: { error: /^limit/ } })
})

t.test('a reload changes the token', async (t) => {
  const { admin, proxy, origin } = await adminSite(t, PAGE, { admin: { token: 'old' } })
  await proxy.reload({ origin: origin.url, admin: { ...ADMIN, token: 'new' } })
  t.equal((await admin.get('/api/status', bearer('old'))).status, 401)
  t.equal((await admin.get('/api/status', bearer('new'))).status, 200)
})

t.test('a taken port stops the start', async (t) => {
  const origin = await scriptedOrigin(t, PAGE)
  const squatter = await scriptedOrigin(t, PAGE)
  await t.rejects(testProxy(t, { origin: origin.url, admin: { listen: squatter.port } }), /EADDRINUSE/)
})

for (const workers of [1, 2]) {
  t.test(`while ${workers} worker(s) drain it stays up, and is not ready`, async (t) => {
    const hold = barrier()
    const origin = await scriptedOrigin(t, [{ after: hold, body: 'slow' }])
    const proxy = await spawnProxy(t, { origin: origin.url, admin: ADMIN, workers })
    const announced = proxy.logs.filter(({ msg }) => /listening$/.test(msg))
    t.same(
      announced.map(({ msg }) => msg),
      ['admin listening', 'listening'],
    )
    const admin = adminClientOf(announced[0].url)
    const reply = proxy.get('/')
    await hold.reached
    const exited = proxy.stop('SIGTERM')
    await proxy.logged(/finishing/)
    t.match(await admin.get('/readyz'), { status: 503, json: { error: /stopping/ } })
    t.equal((await admin.get('/healthz')).status, 200)
    t.match((await admin.get('/metrics')).body, /^herdgate_ready 0$/m)
    t.equal((await admin.post('/api/warm', { top: 1 })).status, 503)
    hold.open()
    t.equal((await reply).body, 'slow')
    t.equal(await exited, 0)
  })
}

import t from 'tap'
import { adminSite } from '../support/admin.js'
import { CACHEABLE } from '../support/origin.js'
import { times } from '../support/waiting.js'

const PAGES = {
  a: ['/sale/a', {}],
  secure: ['/sale/a', { 'x-forwarded-proto': 'https' }],
  port: ['/sale/b', { host: 'shop.test:8080' }],
  other: ['/sale/a', { host: 'other.test' }],
  cafe: ['/caf%c3%a9', {}],
}

async function stocked(t) {
  const parts = await adminSite(t, ({ url }) => ({
    headers: { ...CACHEABLE, 'surrogate-key': url.startsWith('/sale') ? 'sale' : 'drinks' },
  }))
  /** Asks for every page, and gives the names of those that were not stored. */
  const missing = async () => {
    const names = []
    for (const [name, request] of Object.entries(PAGES))
      if (!/hit/.test((await parts.proxy.get(...request)).cache)) names.push(name)
    await parts.proxy.settled()
    return names
  }
  await missing()
  return { ...parts, missing }
}

t.test('each scope purges its pages and no others', async (t) => {
  const { admin, missing } = await stocked(t)
  const cases = [
    [{ urls: 'http://shop.test/sale/a' }, ['a', 'secure']],
    [{ urls: ['HTTPS://SHOP.TEST/sale/a?utm_source=x#top'] }, ['a', 'secure']],
    [{ urls: ['/sale/a', '/café'] }, ['a', 'secure', 'other', 'cafe']],
    [{ urls: 'http://shop.test/sale/' }, []],
    [{ prefix: 'http://shop.test/sale/' }, ['a', 'secure', 'port']],
    [{ prefix: 'http://shop.test/sale/*' }, ['a', 'secure', 'port']],
    [{ prefix: ['/sale/b', 'http://other.test'] }, ['port', 'other']],
    [{ tags: 'drinks, food' }, ['cafe']],
    [{ tags: ['drinks'], urls: '/sale/b' }, ['port', 'cafe']],
    [{ all: true }, Object.keys(PAGES)],
  ]
  for (const [scope, gone] of cases) {
    const { json } = await admin.post('/api/purge', { ...scope, hard: true })
    t.same([json, await missing()], [{ purged: gone.length }, gone], JSON.stringify(scope))
  }
})

t.test('a bad body is refused and purges nothing', async (t) => {
  const { admin, missing } = await stocked(t)
  const cases = [
    ['', /JSON object/],
    ['[]', /JSON object/],
    ['null', /JSON object/],
    ['all=true', /not JSON/],
    [{}, /nothing to purge/],
    [{ hard: true }, /nothing to purge/],
    [{ all: false }, /nothing to purge/],
    [{ urls: [], tags: ',' }, /nothing to purge/],
    [{ all: 'false' }, /^all: /],
    [{ prefix: '' }, /^prefix\[0\]: /],
    [{ prefix: '*' }, /URL or a path/],
    [{ url: '/sale/a' }, /unknown key "url"/],
    [{ urls: 5 }, /^urls: expected a string or a list/],
    [{ urls: ['/sale/a', 'shop.test/x'] }, /not "shop.test\/x"/],
    [{ tags: times(1001, String) }, /^tags: .*1000/],
  ]
  for (const [body, error] of cases)
    t.match(await admin.post('/api/purge', body), { status: 400, json: { error } })
  t.same(await missing(), [])
})

t.test('JSON is read whatever it is called, with or without a BOM', async (t) => {
  const { admin } = await stocked(t)
  for (const type of [
    'application/x-www-form-urlencoded',
    'text/plain',
    'application/json; charset=utf-8',
    'json',
    '',
  ])
    t.equal(
      (await admin.post('/api/purge', '\ufeff{"tags":"x"}\r\n', { 'content-type': type })).status,
      200,
      type,
    )
})

t.test('a purge is soft unless it says hard', async (t) => {
  const headers = { 'cache-control': 'max-age=60, stale-while-revalidate=60' }
  const { admin, proxy } = await adminSite(t, ({ number }) => ({ headers, body: `build ${number}` }))
  await proxy.get('/')
  await admin.post('/api/purge', { urls: '/' })
  t.equal((await admin.get('/api/status')).json.store.pages, 1)
  await proxy.settled()
  await admin.post('/api/purge', { urls: '/', hard: true })
  t.equal((await admin.get('/api/status')).json.store.pages, 0)
})

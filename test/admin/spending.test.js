import t from 'tap'
import { adminSite, letPass } from '../support/admin.js'
import { html } from '../support/visitors.js'

/** A WordPress shop on which every request takes 100 ms. `visit` makes the requests. */
async function spendingAfter(t, visit, answer = () => html('page'), settings = { preset: 'wordpress' }) {
  const { admin, proxy, clock } = await adminSite(
    t,
    (request) => {
      clock.advance(100)
      return answer(request)
    },
    settings,
  )
  await visit(proxy)
  await letPass(clock, 1)
  const read = async () => (await admin.get('/api/report')).json.spending
  return { ...(await read()), read, proxy }
}

const timesOf = ({ costs }) => Object.fromEntries(costs.map(({ label, ms }) => [label, ms]))

t.test('background calls are named by action or route, and add up with the pages', async (t) => {
  const form = { 'content-type': 'application/x-www-form-urlencoded' }
  const { phpMs, groups } = await spendingAfter(t, async ({ get }) => {
    const post = (path, body) => get(path, form, { method: 'POST', body })
    for (let n = 0; n < 4; n++) await post('/wp-admin/admin-ajax.php', 'action=heartbeat&nonce=secret')
    for (let n = 0; n < 5; n++) await post('/?wc-ajax=checkout', 'card=secret')
    await get('/wp-admin/admin-ajax.php?action=views&key=secret')
    for (const id of [1, 2]) await get(`/wp-json/wc/v3/orders/${id}?key=secret`)
    await get('/?rest_route=/wc/v3/orders/3')
    await get('/about/')
    await get('/style.css')
  })
  t.same(timesOf(groups.call), {
    'wc-ajax: checkout': 500,
    'admin-ajax.php: heartbeat': 400,
    'REST: GET /wc/v3/orders/*': 300,
    'admin-ajax.php: views': 100,
  })
  t.same(timesOf(groups.page), { '/about/': 100 })
  t.equal(phpMs, 1400)
  t.match(groups.call.best, { name: 'heartbeat', savesMs: 200 }, 'the checkout costs more, and is to be left')
  t.notMatch(JSON.stringify(groups), 'secret')
})

t.test('a bypass comes with the line that ends it, until that has been followed', async (t) => {
  const { groups, read, proxy } = await spendingAfter(t, async ({ get }) => {
    for (let n = 0; n < 5; n++) await get('/', { cookie: 'popup=1' })
    for (let n = 0; n < 7; n++) await get('/', { cookie: 'popup=1; session_id=2' })
    for (let n = 0; n < 9; n++) await get('/', { cookie: 'wordpress_logged_in_1=ann' })
  })
  t.same(Object.values(timesOf(groups.bypass)), [900, 700, 500])
  t.has(groups.bypass.best, {
    label: 'an unknown cookie: popup',
    savesMs: 400,
    yaml: 'cookies: { ignore: ["popup"] }',
  })
  const { url } = (await proxy.herdgate.status()).origin.servers[0]
  await proxy.reload({
    origin: url,
    preset: 'wordpress',
    cookies: { ignore: ['popup'] },
    admin: { listen: '127.0.0.1:0' },
  })
  t.equal((await read()).groups.bypass.best, undefined)
})

t.test("an answer that PHP will not have shared counts from the page's first fetch", async (t) => {
  const visit = async ({ get }) => {
    for (let n = 0; n < 3; n++) await get('/news/')
  }
  const { groups } = await spendingAfter(t, visit, () => ({}), {})
  t.has(groups.bypass.costs, [{ name: 'no-lifetime', ms: 300, requests: 3 }])
  t.match(groups.page.best, { ms: 300, requests: 3, savesMs: 200, yaml: 'path: "/news/", ttl: 60s' })
})

t.test('crawlers are named, though the origin never hears of them', async (t) => {
  const { groups } = await spendingAfter(t, async ({ get }) => {
    const as = (agent, path) => get(path, { 'user-agent': agent })
    const google = 'Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)'
    for (const path of ['/a/', '/b/', '/c/', '/shop/?orderby=price']) await as(google, path)
    for (const path of ['/d/', '/e/', '/a/']) await as('Mozilla/5.0 (compatible; AhrefsBot/7.0)', path)
    await as('Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0 Mobile', '/f/')
  })
  t.has(groups.crawler.costs, [
    { label: 'Googlebot', ms: 400, savesMs: 100 },
    { label: 'AhrefsBot', ms: 200, savesMs: 200 },
  ])
  t.equal(groups.crawler.costs.length, 2)
  t.match(groups.crawler.best.explanation, 'User-agent: AhrefsBot')
})

t.test("no name holds a visitor's secret, and pages that differ only in one add up", async (t) => {
  const slugs = [
    '/2024/05/a-long-title-of-more-than-thirty-two-letters/',
    '/iphone15pro-case/',
    '/caf%C3%A9/',
  ]
  const visit = async ({ get }) => {
    for (const path of [
      '/unsubscribe/ann@example.com/SECRET',
      '/unsubscribe/bob%40example.com/9f86d081-884c-7d65',
      '/c;jsessionid=secret',
      '/d/1234567/',
      '/d/abcdef01/',
      '/d/secretsecretsecretsecret1/',
      '/b?U0VDUkVU=',
      ...slugs,
    ])
      await get(path)
    for (const id of [17, 18]) await get(`/invoice/${id}/`, { cookie: 'session=1' })
  }
  const { groups } = await spendingAfter(t, visit, () => ({}), {})
  t.same(timesOf(groups.page), {
    '/unsubscribe/*/*': 200,
    '/invoice/*/': 200,
    '/c;*': 100,
    '/d/*/': 300,
    '/b?*=': 100,
    ...Object.fromEntries(slugs.map((slug) => [slug, 100])),
  })
  const only = await spendingAfter(
    t,
    ({ get }) => get('/confirm/SECRET/'),
    () => ({}),
    {},
  )
  t.notMatch(JSON.stringify(only.groups), 'SECRET', 'nor does the advice')
})

t.test('a dear page is named in a flood of cheap ones, and all their time counts', async (t) => {
  const { admin, proxy, clock } = await adminSite(
    t,
    ({ url }) => {
      clock.advance({ '/dear/': 50, '/middling/': 2 }[url] ?? 1)
      return html('page')
    },
    { preset: 'wordpress' },
  )
  await letPass(clock, 1)
  for (let n = 0; n < 600; n++) await proxy.get(`/cheap/${n}/`)
  await proxy.get('/dear/')
  await proxy.get('/middling/')
  await letPass(clock, 1)
  const { phpMs, groups } = (await admin.get('/api/report')).json.spending
  const named = timesOf(groups.page)
  t.same([phpMs, named['/dear/'], named['/middling/']], [652, 50, undefined])
})

import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import t from 'tap'
import { systemClock } from '../../dist/herd/clock.js'
import { ADMIN, adminSite, letPass } from '../support/admin.js'
import { launchBrowser } from '../support/browser.js'
import { diskSite } from '../support/disk.js'
import { CACHEABLE, scriptedOrigin } from '../support/origin.js'
import { reservePort } from '../support/ports.js'
import { testProxy } from '../support/proxy.js'
import { twoSites } from '../support/sites.js'
import { tree } from '../support/tree.js'
import { BROWSER, html, textOf } from '../support/visitors.js'
import { times, until } from '../support/waiting.js'
import { startPool } from './php/pool.js'

t.setTimeout(240_000)
const MARKUP = `/<img/src=x/onerror=document.title='ran'>"'</th><b>${'long'.repeat(60)}`
const SALE = 'http://shop.test/sale/'

/** A shop with a popular page, a costly one that is not shared, and markup wherever a visitor can put it. */
async function busyShop(t, settings) {
  const parts = await adminSite(
    t,
    ({ url }) => {
      parts.clock.advance(url === '/slow/' ? 2000 : 1000)
      return { headers: url === '/slow/' ? {} : { 'cache-control': 'max-age=3600' } }
    },
    settings,
  )
  const { proxy } = parts
  await proxy.get(MARKUP)
  await proxy.get(MARKUP, { cookie: '<b>bold</b>=hidden-value; popup=hidden-value' })
  await proxy.get('/sale/')
  for (let n = 0; n < 30; n++) await proxy.get('/slow/')
  for (let n = 0; n < 100; n++) await proxy.get('/sale/')
  await letPass(parts.clock, 1)
  return parts
}

/** `complaints` collects errors, CSP violations and requests to anywhere else. */
async function visit(t, { url }, options) {
  const page = await (await launchBrowser(t)).newPage(options)
  const complaints = []
  page.on('pageerror', (error) => complaints.push(error.message))
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()))
  page.on('request', (request) => request.url().startsWith(url) || complaints.push(request.url()))
  await page.goto(url)
  return { page, complaints }
}

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.id)

t.test('it points at the heaviest page, and shows markup as text', async (t) => {
  const { admin } = await busyShop(t)
  const { page, complaints } = await visit(t, admin)
  const verdict = page.getByRole('region', { name: 'Heaviest on PHP now' })
  t.match(await verdict.innerText(), /\/slow\/.*routes: \[\{ path: "\/slow\/", ttl: 60s \}\]/s)
  t.same(await page.locator('#pages [data-field=target]').allTextContents(), ['/sale/', '/slow/', MARKUP])
  t.match(await page.locator('.heaviest').innerText(), /\/slow\/.*100%.*not stored/s)
  t.same(await page.locator('.heaviest').getByRole('button').allTextContents(), ['Explain'])
  const findings = await page.locator('#findings').innerText()
  t.match(findings, '<b>bold</b>')
  t.match(findings, 'cookies: { ignore: ["popup"] }')
  t.notMatch(await page.content(), 'hidden-value')
  t.equal(await page.locator('main img').count(), 0)
  t.equal(await page.title(), 'Herdgate')

  t.equal(await page.locator('#charts canvas').count(), 5)
  await until(async () => /Visitor requests\s+133\s/.test(await page.locator('#report').innerText()))
  t.match(
    await page.locator('#traffic-chart').innerText(),
    /From visitors\W*[1-9]/,
    'the charts are full at once',
  )
  t.match(
    await page.locator('#spending').innerText(),
    /By page\s+\/slow\/\s+60 s.*would save up to 58 s \(\/slow\//s,
  )

  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Save report').click()])
  t.match(readFileSync(await download.path(), 'utf8'), /Visitor requests<\/dt><dd>133</)
  t.same(complaints, [])
})

t.test('by keyboard alone: sign in, refresh, purge and copy', async (t) => {
  const { admin, origin, proxy } = await busyShop(t, { admin: { token: 'sésame' } })
  const { page } = await visit(t, admin, { permissions: ['clipboard-read', 'clipboard-write'] })
  const { keyboard } = page
  await until(async () => (await focused(page)) === 'token')
  await keyboard.type('wrong\n')
  await page.getByText('That token is wrong.').waitFor()
  await keyboard.type('sésame\n')
  await page.getByText('Origin healthy').waitFor()

  await page.getByRole('heading', { name: 'Heaviest on PHP now' }).waitFor()
  await keyboard.press('Tab')
  await keyboard.press('Enter')
  await page.getByText('Copied').waitFor()
  t.match(await page.evaluate(() => navigator.clipboard.readText()), /^routes: /)

  const builds = () => origin.seen.filter((line) => line === 'GET /sale/').length
  await until(async () => (await keyboard.press('Tab').then(() => focused(page))) === `Refresh ${SALE}`)
  await keyboard.press('Enter')
  await page.getByText(`Rebuilt ${SALE}`).waitFor()
  t.equal(builds(), 2)

  for (let n = 0; n < 400; n++) await proxy.get('/new/')
  await until(async () => (await page.locator('#pages [data-field=target]').first().innerText()) === '/new/')
  t.equal(await focused(page), `Refresh ${SALE}`, 'the list takes a new row, and the focus stays')
  await keyboard.press('Tab')
  await keyboard.press('Space')
  await page.getByText(`Purged ${SALE}`).waitFor()
  await proxy.get('/sale/')
  await until(() => builds() === 3)

  await page.reload()
  await page.getByText('Origin healthy').waitFor()
})

t.test("Refresh reaches a phone's copy that is on disk only", async (t) => {
  let price = 32
  const origin = await scriptedOrigin(t, () => html(`${price}`))
  const site = await diskSite(t, { origin: origin.url, preset: 'wordpress', admin: ADMIN })
  const onPhone = () => site.proxy.get('/sale/', { ...BROWSER, 'user-agent': 'iPhone Mobile' })
  await Promise.all([site.proxy.get('/sale/', BROWSER), onPhone()])
  await site.restart()
  price = 33
  const { page } = await visit(t, { url: site.proxy.herdgate.adminUrl })
  await page.getByRole('button', { name: `Refresh ${SALE}` }).click()
  await page.getByText(`Rebuilt ${SALE}`).waitFor()
  t.notMatch((await onPhone()).cache, /; hit; ttl=\d/, 'the old copy at most covers its refresh')
  await site.proxy.settled()
  t.equal(textOf(await onPhone()), '33')
})

for (const colorScheme of ['light', 'dark']) {
  t.test(`on a phone, ${colorScheme}`, async (t) => {
    const { admin } = await busyShop(t)
    const { page, complaints } = await visit(t, admin, { colorScheme, viewport: { width: 320, height: 640 } })
    await page.getByRole('button', { name: `Purge ${SALE}` }).waitFor()
    await until(() => page.evaluate(() => document.querySelector('#traffic-chart .u-wrap').clientWidth > 200))
    t.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, 'nothing overflows')
    const [red] = await page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/))
    t.equal(red < 128, colorScheme === 'dark')
    t.same(complaints, [])
  })
}

const alarm = (page, text) => page.locator('#alarm').getByText(text).waitFor()

t.test('PHP-FPM hangs and recovers, and a phone shows both wherever it is scrolled to', async (t) => {
  const pool = await startPool(t)
  const root = tree(t, { 'index.php': "<?php header('Cache-Control: max-age=600'); echo 'tea';" })
  const settings = { origin: { url: pool.url, root, timeout: '6s' }, admin: ADMIN }
  const proxy = await testProxy(t, settings, systemClock)
  const phone = { viewport: { width: 360, height: 640 } }
  const { page } = await visit(t, { url: proxy.herdgate.adminUrl }, phone)
  await proxy.get('/sale/')
  await alarm(page, 'Origin healthy')
  const purge = page.getByRole('button', { name: `Purge ${SALE}` })
  await purge.scrollIntoViewIfNeeded()

  const workers = execFileSync('pgrep', ['--parent', pool.pid]).toString().trim().split('\n')
  const signal = (name) => workers.map((pid) => process.kill(Number(pid), name))
  signal('SIGSTOP')
  try {
    const visits = times(2, (n) => proxy.get(`/cart/${n}`))
    await alarm(page, 'The origin is not answering')
    t.match(await page.locator('#verdict .remedy').innerText(), /^What to do: Restart PHP-FPM.*fastcgi/)
    t.equal(await page.locator('#verdict .subject').textContent(), '')
    const { y, height } = await page.locator('#alarm').boundingBox()
    t.ok(y >= 0 && y + height < 100 && (await page.evaluate(() => scrollY)) > 640)
    await until(async () => (await page.title()).includes('not answering'))

    const warnings = []
    page.once('dialog', (dialog) => warnings.push(dialog.message()) && dialog.dismiss())
    await purge.click()
    await page.getByText('Not purged.').waitFor()
    t.match(warnings, [/not answering.*may get an error/])
    t.has(await Promise.all(visits), [{ status: 504 }, { status: 504 }])
  } finally {
    signal('SIGCONT')
  }
  // From here on no visitor needs PHP.
  t.match((await proxy.get('/sale/')).cache, /; hit/)
  await alarm(page, 'Origin healthy')
  t.match(proxy.logs.flatMap(({ health }) => health ?? []).join(), /not-answering,healthy$/)
})

t.test('a page that is paused, unanswered or cut off never looks healthy', async (t) => {
  const { admin, proxy } = await adminSite(t, [{}])
  const { page } = await visit(t, admin)
  const looksGood = () => page.locator('#alarm.good, #verdict.good, body:not(.not-live)').count()
  await page.getByText('No page has been asked for yet.').waitFor()
  await alarm(page, 'Origin healthy')
  await page.getByRole('button', { name: 'Pause', exact: true }).click()
  await alarm(page, 'Updates are paused')
  t.equal(await looksGood(), 0)
  await page.getByRole('button', { name: 'Resume' }).click()
  await alarm(page, 'Origin healthy')

  await page.route('**/api/status*', () => {})
  await alarm(page, 'Herdgate does not answer')
  t.equal(await looksGood(), 0)
  await page.unrouteAll()
  await page.reload()
  await alarm(page, 'Origin healthy')
  await proxy.herdgate.close(0)
  await alarm(page, 'Herdgate does not answer')
  await page.locator('#verdict').getByText('(no connection to Herdgate)').waitFor()
})

t.test("while a search is on its way, the last one's rows are gone", async (t) => {
  const { admin, proxy } = await adminSite(t, [{ headers: CACHEABLE }])
  for (const path of ['/tea/', '/mugs/']) await proxy.get(path)
  const { page } = await visit(t, admin)
  await page.getByLabel('Find a page').fill('tea')
  await page.getByText('1 page found.').waitFor()
  await page.route('**/api/search*', () => {})
  await page.getByLabel('Find a page').fill('mugs')
  t.equal(await page.locator('#page-card').getByRole('button').count(), 0)
  t.equal(await page.locator('#search-note').innerText(), 'Searching…')
})

t.test('signing in while the proxy restarts goes through once it is back', async (t) => {
  const origin = await scriptedOrigin(t, [{}])
  const settings = {
    origin: origin.url,
    admin: { listen: `127.0.0.1:${await reservePort(t)}`, token: 'sesame' },
  }
  const { herdgate } = await testProxy(t, settings)
  const { page } = await visit(t, { url: herdgate.adminUrl })
  await page.getByLabel('Admin token').fill('sesame')
  await herdgate.close(0)
  await page.keyboard.press('Enter')
  await alarm(page, 'Herdgate does not answer')
  await testProxy(t, settings)
  await alarm(page, 'Origin healthy')
  t.ok(await page.locator('#tiles').isVisible())
})

t.test('of several sites, the one in trouble is named, and each has its own page', async (t) => {
  const { a, proxy, get } = await twoSites(t, { admin: ADMIN })
  const { page, complaints } = await visit(t, { url: proxy.herdgate.adminUrl })
  await alarm(page, 'Origin healthy')
  a.stop()
  for (const url of ['a.test/one/', 'b.test/two/']) await get(url)
  await alarm(page, 'a.test: The origin is down')
  await page.getByLabel('Site').selectOption('b.test')
  await alarm(page, 'Origin healthy')
  await page.getByRole('button', { name: 'Purge http://b.test/two/' }).waitFor()
  t.same(await page.locator('#pages [data-field=target]').allTextContents(), ['/two/'])
  t.same(complaints, [])
})

t.test('one failing page is named', async (t) => {
  const { admin, proxy } = await adminSite(t, ({ url }) => ({ status: url === '/' ? 200 : 500 }))
  const { page, complaints } = await visit(t, admin)
  await alarm(page, 'Origin healthy')
  for (let n = 0; n < 3; n++) await proxy.get('/caf%C3%A9/')
  await page.locator('#verdict').getByText('http://shop.test/café/').waitFor()
  await alarm(page, 'A page is failing')
  t.same(complaints, [])
})

t.test(
  'any page is found, explained and purged, once for a double click, and the list stays live',
  async (t) => {
    const { admin, proxy } = await adminSite(t, [{ headers: CACHEABLE }])
    for (let n = 0; n < 77; n++) await proxy.get(`/p/${n}/`)
    await proxy.get('/%D1%87%D0%B0%D0%B9/')
    const { page, complaints } = await visit(t, admin)
    const button = (name) => page.getByRole('button', { name, exact: true })
    await page.getByLabel('Find a page').fill('чай')
    await page.getByText('1 page found.').waitFor()
    await button('Explain http://shop.test/чай/').click()
    t.match(await page.getByRole('dialog').innerText(), /Visitors share one copy.*fresh for: 60 s/s)
    await button('Close').click()
    await button('Purge http://shop.test/чай/').dblclick()
    await page.getByText('Purged http://shop.test/чай/').waitFor()

    await page.getByLabel('Find a page').fill('')
    t.equal(proxy.logs.filter(({ msg }) => msg === 'purged through the admin API').length, 1)
    await page.locator('#pages [value=Refresh]').first().click()
    for (let n = 0; n < 5; n++) await proxy.get('/new/')
    await button('Purge http://shop.test/new/').waitFor()
    t.same(complaints, [])
  },
)

t.test('on a phone, the owner pauses the line after a warning and sees who waits', async (t) => {
  const { admin, proxy } = await adminSite(t, [{}], { preset: 'wordpress' })
  const { page, complaints } = await visit(t, admin, { viewport: { width: 360, height: 740 } })
  const button = (name, pressed) => page.getByRole('button', { name, pressed, exact: true })
  page.once('dialog', (dialog) => dialog.dismiss())
  await button('Paused').click()
  t.equal((await admin.get('/api/line')).json.mode, 'auto')

  page.once('dialog', (dialog) => dialog.accept())
  await button('Paused').click()
  await button('Paused', true).waitFor()
  await proxy.get('/?add-to-cart=1')
  const card = page.getByRole('region', { name: 'The line is paused' })
  await until(async () => /Waiting now\s+1\s/.test(await card.innerText()))
  t.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth))

  await button('Automatic').click()
  await button('Automatic', true).waitFor()
  t.same(complaints, [])
})

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { MAX_URLS } from '../../dist/warm/limits.js'
import { plan } from '../../dist/warm/plan.js'
import { readUrlFile } from '../../dist/warm/url-file.js'
import { adminSite } from '../support/admin.js'
import { open } from '../support/client.js'
import { CACHEABLE } from '../support/origin.js'
import { scratchDirectory } from '../support/proxy.js'
import { barrier, times, until } from '../support/waiting.js'

const at = (path) => `http://shop.test${path}`

t.test('each page is reported with what became of it', async (t) => {
  const answers = { '/private': { headers: { 'cache-control': 'private' } }, '/gone': { status: 404 } }
  const { admin, proxy } = await adminSite(t, ({ url }) => answers[url] ?? { headers: CACHEABLE })
  await proxy.get('/fresh')
  const urls = [...['/fresh', '/cold', '/private', '/gone'].map(at), 'nonsense']
  const { events } = await admin.warm({ urls, concurrency: 1 })
  t.same(events, [
    { type: 'plan', total: 5 },
    { type: 'page', url: urls[0], result: 'fresh', status: 200 },
    { type: 'page', url: urls[1], result: 'built', status: 200 },
    { type: 'page', url: urls[2], result: 'uncacheable', status: 200, reason: 'private' },
    { type: 'page', url: urls[3], result: 'failed', status: 404, reason: 'status' },
    { type: 'page', url: urls[4], result: 'failed', reason: 'bad-url' },
    { type: 'done', fresh: 1, built: 1, uncacheable: 1, failed: 2 },
  ])
  t.match((await proxy.get('/cold')).cache, /hit/)
})

t.test('a page is rebuilt if it expires within the horizon', async (t) => {
  const { admin, proxy } = await adminSite(t, [{ headers: CACHEABLE }])
  await proxy.get('/')
  t.match((await admin.warm({ urls: at('/'), horizonMs: 59_000 })).done, { fresh: 1 })
  t.match((await admin.warm({ urls: at('/'), horizonMs: 61_000 })).done, { built: 1 })
})

t.test('the top of the ranking is its shared pages', async (t) => {
  const { admin, proxy, clock } = await adminSite(t, ({ url }) => {
    clock.advance(url.startsWith('/own') ? 1000 : 100)
    return { headers: url.startsWith('/own') ? {} : CACHEABLE }
  })
  for (const path of [...times(6, (n) => `/own${n}`), '/a', '/a', '/a', '/b', '/b', '/c'])
    await proxy.get(path)
  const { pages } = await admin.warm({ top: 2, concurrency: 1 })
  t.same(
    pages.map(({ url }) => url),
    [at('/a'), at('/b')],
  )
})

t.test('a run keeps to its concurrency, and ends when its caller leaves', async (t) => {
  const hold = barrier()
  const { admin, origin, proxy } = await adminSite(t, [{ after: hold, headers: CACHEABLE }])
  const body = JSON.stringify({ urls: times(50, (n) => at(`/${n}`)), concurrency: 3 })
  const response = await open(admin.url, '/api/warm', { method: 'POST', body })
  await until(() => origin.seen.length === 3)
  response.destroy()
  // A round trip, by which time the listener has seen the caller go.
  await admin.get('/healthz')
  hold.open()
  await proxy.settled()
  await admin.get('/healthz')
  t.equal(origin.seen.length, 3)
})

t.test('a long run gives every line, and then makes room for the next', async (t) => {
  const { admin } = await adminSite(t, [{}])
  const urls = times(5000, (n) => `bad-${'x'.repeat(200)}-${n}`)
  t.equal((await admin.warm({ urls, concurrency: 64 })).pages.length, 5000)
  for (let run = 0; run < 20; run++) t.match((await admin.warm({ urls: 'bad' })).done, { failed: 1 })
})

t.test('a bad job is refused', async (t) => {
  const { admin } = await adminSite(t, [{}])
  const cases = [
    [{}, /nothing to warm/],
    [{ file: 'urls.txt' }, /unknown key "file"/],
    [{ top: 0 }, /^top/],
    [{ top: 1, concurrency: 1000 }, /^concurrency/],
    [{ top: 1, horizonMs: '5m' }, /^horizonMs/],
  ]
  for (const [job, error] of cases)
    t.match(await admin.post('/api/warm', job), { status: 400, json: { error } })
})

t.test('URLs past the limit are left out, and that is said', async (t) => {
  const { urls, problems } = await plan(
    {},
    { urls: times(MAX_URLS + 1, String) },
    new AbortController().signal,
  )
  t.equal(urls.size, MAX_URLS)
  t.match(problems, [{ source: 'urls', message: /more than 500000 URLs/ }])
})

t.test('a file of URLs as people save it', async (t) => {
  const file = join(scratchDirectory(t), 'urls.txt')
  await t.rejects(readUrlFile(file), /cannot read .*urls.txt: ENOENT/)
  const text = `\ufeff# The sale\r\n\r\n  ${at('/a')}  \r\n${at('/b#top')} # new\r${at('/café')}`
  writeFileSync(file, text)
  t.same(await readUrlFile(file), [at('/a'), at('/b#top'), at('/café')])
  writeFileSync(file, text, 'utf16le')
  await t.rejects(readUrlFile(file), /save the file as UTF-8/)
})

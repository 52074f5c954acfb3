import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { managedSite, workplace } from '../support/command.js'
import { CACHEABLE } from '../support/origin.js'
import { freePort } from '../support/process.js'
import { barrier } from '../support/waiting.js'

const SITE = 'http://shop.test'

t.test('the proxy is found by its file, or by --admin with a token', async (t) => {
  const { origin, admin, json } = await managedSite(t, [{ body: 'tea' }], { admin: { token: 'sésame' } })
  const elsewhere = workplace(t)
  t.match(await json(['top']), { code: 0, pages: [] })
  t.match(await elsewhere.json(['top', '--admin', `http://${admin}`, '--token', 'sésame']), { code: 0 })
  t.match(await elsewhere.json(['top', '--admin', admin], { HERDGATE_TOKEN: 'sésame' }), { code: 0 })
  t.match(
    await json(['top', '--admin', admin]),
    { code: 1, error: /needs a token/ },
    "the local file's token stays here",
  )
  t.match(await json(['top', '--token', 'wrong']), { code: 1, error: /refused the token/ })
  t.match(await elsewhere.json(['top', '--admin', origin.url]), {
    code: 1,
    error: /not Herdgate's admin listener/,
  })
  t.match(await elsewhere.json(['top', '--admin', `${await freePort()}`]), {
    code: 1,
    error: /cannot reach.*ECONNREFUSED/,
  })
  t.match(await workplace(t, { origin: origin.url }).json(['top']), {
    code: 1,
    error: /opens no admin listener/,
  })

  const partly = workplace(t, {
    origin: `\${UNSET}`,
    tls: { cert: 'root.pem', key: 'root.pem' },
    admin: { listen: admin, token: `\${HERDGATE_TOKEN}` },
  })
  t.match(
    await partly.json(['top', '--token', 'sésame']),
    { code: 0 },
    "it needs none of the proxy's other secrets",
  )
})

t.test(
  "top ranks pages, names bypasses, and keeps visitors' control characters off the terminal",
  async (t) => {
    const { proxy, run, json } = await managedSite(t, [{ headers: CACHEABLE }])
    for (const path of ['/cold', '/hot', '/hot', '/hot']) await proxy.get(path)
    await proxy.get('/a', { cookie: 'popup=1; x\x9b2J=1' })
    t.same(
      (await json(['top', '-n', '1'])).pages.map(({ url }) => url),
      [`${SITE}/hot`],
    )
    const { stdout } = await run(['top'])
    t.match(
      stdout,
      /5 requests since start, 40.0% spared.*shop.test\/hot.*cookies: \{ ignore: \["popup"\] \}/s,
    )
    t.match(stdout, 'x%C2%9B2J')
  },
)

t.test('purge by URL, prefix, tag and all', async (t) => {
  const { proxy, run, json } = await managedSite(t, ({ url }) => ({
    headers: { ...CACHEABLE, 'surrogate-key': `t${url}` },
  }))
  for (const path of ['/a', '/b', '/c/1', '/c/2', '/d', '/e']) await proxy.get(path)
  t.equal((await run(['purge', `${SITE}/a`, '--hard'])).stdout, 'Removed 1 page.\n')
  t.same(await json(['purge', '--prefix', '/c/', '--tag', 't/b', '--hard']), {
    code: 0,
    purged: 3,
    hard: true,
  })
  t.same(await json(['purge', '--all']), { code: 0, purged: 2, hard: false })
  t.match((await proxy.get('/a')).cache, /fwd=uri-miss/)
  t.match(await json(['purge', 'shop.test/a']), { code: 1, error: /expected an http/ })
  t.match(await json(['purge', '/c/*']), { code: 2, error: /use --prefix \/c\/$/ })
})

t.test('warm is silent on success, and rebuilds what would expire before the next run', async (t) => {
  const sitemap = `<urlset><url><loc>${SITE}/c</loc></url></urlset>`
  const { origin, cwd, run, json } = await managedSite(t, ({ url }) => ({
    headers: CACHEABLE,
    body: url === '/map.xml' ? sitemap : 'tea',
  }))
  writeFileSync(join(cwd, 'urls.txt'), `\ufeff# the sale\r\n${SITE}/a\r\n\r\n  ${SITE}/b \r\n`)
  t.same(await run(['warm', '--file', 'urls.txt', '--sitemap', `${SITE}/map.xml`]), {
    code: 0,
    stdout: '',
    stderr: '',
  })
  t.same(origin.seen.toSorted(), ['GET /a', 'GET /b', 'GET /c', 'GET /map.xml'])
  t.match(await json(['warm', `${SITE}/map.xml`, '--next-run', '30s']), { total: 1, fresh: 1, built: 0 })
  t.match(await json(['warm', '--top', '10', '--next-run', '5m']), { total: 3, fresh: 0, built: 3 })
})

t.test("warm fails on a failed page or source, and falls back on the file's warm block", async (t) => {
  const { origin, admin, cwd, run, json } = await managedSite(t, ({ url }) =>
    url === '/a' ? { headers: CACHEABLE } : { status: 404 },
  )
  t.match(await run(['warm', `${SITE}/a`, `${SITE}/gone`]), {
    code: 1,
    stderr: /^failed +http:\/\/shop.test\/gone \(404/,
    stdout: /1 built.*1 failed/,
  })
  t.match(await json(['warm', '--sitemap', `${SITE}/none.xml`]), {
    code: 1,
    ok: false,
    problems: [{ message: /404/ }],
  })
  writeFileSync(join(cwd, 'empty.txt'), '# nothing\n')
  t.match(await json(['warm', '--file', 'empty.txt']), { code: 1, error: /holds no URL/ })
  t.match(await json(['warm']), { code: 2, error: /say what to warm/ })
  const configured = workplace(t, {
    origin: origin.url,
    admin: { listen: admin },
    warm: { urls: `${SITE}/a`, interval: '5m' },
  })
  t.match(await configured.json(['warm']), { code: 0, built: 1 })
})

t.test('warm fails if the proxy stops halfway', async (t) => {
  const hold = barrier()
  const { proxy, json } = await managedSite(t, [{ after: hold, headers: CACHEABLE }])
  const warming = json(['warm', `${SITE}/a`])
  await hold.reached
  await proxy.herdgate.close(0)
  t.match(await warming, { code: 1, error: /stopped before warming had finished/ })
})

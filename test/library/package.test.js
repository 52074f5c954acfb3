import { symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import pino from 'pino'
import t from 'tap'
import { startProxy } from '../../dist/index.js'
import { countingOrigin } from '../cluster/fleet.js'
import { clientOf, HOST, scratchDirectory } from '../support/proxy.js'
import { runNode, runProgram } from './loads.js'

const quiet = { listen: '127.0.0.1:0', log: { level: 'silent' } }

t.test('an embedded proxy serves, reports, purges, reloads and closes', async (t) => {
  const origin = await countingOrigin(t)
  const file = join(scratchDirectory(t), 'herdgate.yaml')
  const write = (more) => writeFileSync(file, JSON.stringify({ ...quiet, origin: origin.url, ...more }))
  write()
  const proxy = await startProxy(file)
  t.teardown(() => proxy.close(0))
  const bodyOf = async (path) => (await clientOf(proxy.url).get(path)).body
  t.same([await bodyOf('/page'), await bodyOf('/page')], ['/page 1', '/page 1'])
  t.match(await proxy.status(), { requests: { miss: 1, hit: 1 } })
  t.match(await proxy.pages(), [{ url: `http://${HOST}/page` }])

  t.equal(await proxy.purge({ urls: [`http://${HOST}/page`], hard: true }), 1)
  t.equal(await bodyOf('/page'), '/page 2')
  await t.rejects(proxy.purge({ url: '/page' }), { message: /unknown key "url"/ })

  write({ workers: 2, routes: [{ path: '/page', cache: false }] })
  t.same(await proxy.reload(), ['workers'])
  t.equal(await bodyOf('/page'), '/page 3')
  await t.rejects(proxy.reload({ origin: origin.url, rutes: [] }), { message: /rutes/ })

  await proxy.close()
  await t.rejects(bodyOf('/page'), { code: 'ECONNREFUSED' })
})

t.test("a program's own logger keeps its level until a reload asks for another", async (t) => {
  const settings = { listen: quiet.listen, origin: (await countingOrigin(t)).url }
  const log = pino({ level: 'fatal' })
  const proxy = await startProxy(settings, { log })
  t.teardown(() => proxy.close(0))
  await proxy.reload({ ...settings, preset: 'wordpress' })
  t.equal(log.level, 'fatal')
  await proxy.reload({ ...settings, log: { level: 'error' } })
  t.equal(log.level, 'error')
})

t.test('a start that fails leaves its directory free for the next', async (t) => {
  const [origin, directory] = [await countingOrigin(t), scratchDirectory(t)]
  const settings = { ...quiet, origin: origin.url, cache: { directory } }
  const access = join(directory, 'access.log')
  symlinkSync('no/such/folder', access)
  await t.rejects(startProxy({ ...settings, log: { level: 'silent', access } }), { code: 'ENOENT' })
  await t.rejects(startProxy({ ...settings, listen: (await countingOrigin(t)).port }), { code: 'EADDRINUSE' })
  await t.resolves(async () => (await startProxy(settings)).close(0))
})

t.test(
  'a program with two proxies, each with workers, keeps them apart and exits once they close',
  async (t) => {
    const [tea, cake] = [await countingOrigin(t), await countingOrigin(t)]
    tea.pages['/'] = { body: 'tea' }
    cake.pages['/'] = { body: 'cake' }
    const output = await runProgram(`
    import { startProxy } from 'herdgate'
    const start = (origin) => startProxy({ ...${JSON.stringify(quiet)}, origin, workers: 2 })
    const proxies = [await start('${tea.url}'), await start('${cake.url}')]
    for (const { url } of proxies) console.log(await (await fetch(url)).text())
    for (const proxy of proxies) await proxy.close()`)
    t.equal(output, 'tea\ncake\n')
  },
)

t.test('the catalogue example runs one query for 500 callers, and exits by itself', async (t) => {
  const output = await runNode(['examples/catalogue.js'])
  t.same(output.match(/\d+(?= quer)/g), ['500', '1', '0', '1'])
})

t.test('the types serve a strict TypeScript program', async (t) => {
  const options = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ')
  t.equal(await runNode(['node_modules/typescript/bin/tsc', ...options, 'test/library/usage.ts']), '')
})

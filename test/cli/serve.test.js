import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, existsSync, readFileSync, renameSync, symlinkSync } from 'node:fs'
import { createConnection } from 'node:net'
import { join } from 'node:path'
import { connect } from 'node:tls'
import t from 'tap'
import { certificate } from '../support/certificate.js'
import { fetchWhole } from '../support/client.js'
import { workplace } from '../support/command.js'
import { CACHEABLE, scriptedOrigin } from '../support/origin.js'
import { reservePort } from '../support/ports.js'
import { BIN, spawnProxy } from '../support/process.js'
import { barrier, until } from '../support/waiting.js'

function refusesConnections(url) {
  const socket = createConnection(new URL(url).port, '127.0.0.1')
  return once(socket, 'connect').then(
    () => void socket.destroy(),
    ({ code }) => code === 'ECONNREFUSED',
  )
}

for (const workers of [1, 2]) {
  t.test(
    `SIGHUP with ${workers} worker(s): new rules, the same pages, and nothing from a bad file`,
    async (t) => {
      const origin = await scriptedOrigin(t, [{ headers: CACHEABLE }])
      const settings = { origin: origin.url, workers }
      const proxy = await spawnProxy(t, settings)
      await proxy.get('/kept')
      const routes = [{ path: '/me', cache: false }]
      t.equal((await proxy.reload({ ...settings, routes })).msg, 'reloaded')
      t.match((await proxy.get('/me')).cache, /detail=route/)

      t.match(
        (await proxy.reload({ ...settings, rutes: [] })).msg,
        /nothing has changed: .*herdgate.yaml:4: rutes/,
      )
      t.match((await proxy.get('/me')).cache, /detail=route/)

      await proxy.reload({ ...settings, listen: `127.0.0.1:${await reservePort(t)}` })
      t.same((await proxy.logged(/^restart to change listen$/)).keys, ['listen'])
      t.match((await proxy.get('/me')).cache, /stored/, 'the other keys took effect')
      await proxy.get('/kept')
      t.same(
        origin.seen.filter((line) => line === 'GET /kept'),
        ['GET /kept'],
      )
    },
  )

  t.test(`SIGTERM with ${workers} worker(s) finishes the requests in hand and takes no more`, async (t) => {
    const hold = barrier()
    const origin = await scriptedOrigin(t, [{ after: hold, body: 'paid' }])
    const proxy = await spawnProxy(t, { origin: origin.url, workers })
    const order = proxy.get('/order', {}, { method: 'POST', body: 'tea' })
    await hold.reached
    const exited = proxy.stop('SIGTERM')
    await until(() => refusesConnections(proxy.url))
    hold.open()
    t.match(await order, { status: 200, body: 'paid' })
    t.equal(await exited, 0)
  })

  t.test(
    `the access log with ${workers} worker(s) has hits, no secrets, and is reopened on SIGHUP`,
    async (t) => {
      const origin = await scriptedOrigin(t, [{ headers: CACHEABLE, body: 'tea' }])
      const settings = { origin: origin.url, workers, log: { access: 'access.log' } }
      const proxy = await spawnProxy(t, settings)
      const [file, rotated] = ['access.log', 'access.log.1'].map((name) => join(proxy.directory, name))
      const linesOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [])
      for (let visit = 0; visit < 3; visit++) await proxy.get('/a?key=hunter2')
      await proxy.get('/b?hunter2', {
        cookie: 'id=hunter2',
        authorization: 'Bearer hunter2',
        referer: 'http://a.test/?hunter2',
      })
      await until(() => linesOf(file).length === 4)
      t.match(
        linesOf(file)
          .map(JSON.parse)
          .find(({ outcome }) => outcome === 'hit'),
        { method: 'GET', host: 'shop.test', path: '/a?key=', status: 200, bytes: 3 },
      )
      t.notMatch(linesOf(file).join(), /hunter2/)

      renameSync(file, rotated)
      await proxy.reload(settings)
      await proxy.get('/after')
      await proxy.stop('SIGTERM')
      t.same(
        linesOf(file).map((line) => JSON.parse(line).path),
        ['/after'],
      )
      t.equal(linesOf(rotated).length, 4)
    },
  )
}

t.test('SIGHUP puts a renewed certificate in force', async (t) => {
  const [old, renewed] = await Promise.all([certificate(t, 'old.test'), certificate(t, 'new.test')])
  const origin = await scriptedOrigin(t, [{}])
  const proxy = await spawnProxy(t, { origin: origin.url, tls: old.files })
  await proxy.reload({ origin: origin.url, tls: renewed.files })
  const socket = connect({
    host: '127.0.0.1',
    port: new URL(proxy.url).port,
    ca: renewed.cert,
    servername: 'new.test',
  })
  t.teardown(() => socket.destroy())
  await once(socket, 'secureConnect')
  t.equal(socket.getPeerCertificate().subject.CN, 'new.test')
})

t.test('serve runs with no file, with an admin listener behind HERDGATE_TOKEN', async (t) => {
  const origin = await scriptedOrigin(t, [{ body: 'tea' }])
  const [listen, admin] = [`127.0.0.1:${await reservePort(t)}`, `127.0.0.1:${await reservePort(t)}`]
  const args = ['serve', '--origin', origin.url, '--listen', listen, '--preset', 'wordpress']
  const env = { ...process.env, NODE_OPTIONS: '', HERDGATE_TOKEN: 'sesame' }
  const child = spawn(process.execPath, [BIN, ...args, '--admin', admin], { env, stdio: 'ignore' })
  t.teardown(() => child.kill('SIGKILL'))
  await until(() =>
    fetchWhole(`http://${admin}`, '/readyz').then(
      ({ status }) => status === 200,
      () => false,
    ),
  )
  t.match((await fetchWhole(`http://${listen}`, '/')).cache, /detail=preset/)
  const { run, json } = workplace(t)
  t.match(await json(['top', '--admin', admin]), { code: 1, error: /needs a token/ })
  t.match(await json(['top', '--admin', admin, '--token', 'sesame']), {
    pages: [{ url: `http://${listen}/` }],
  })
  t.match(await run(args), { code: 1, stderr: /^cannot start: .*EADDRINUSE.*choose another.*\n$/ })
})

t.test('a log that cannot be opened is not blamed on the address', async (t) => {
  // Root may write anywhere, so the code of a refusal gets into the message by way of the name.
  const access = 'EACCES.log'
  const { cwd, run } = workplace(t, { origin: 'http://127.0.0.1:1', listen: '127.0.0.1:0', log: { access } })
  symlinkSync('no/such/folder', join(cwd, access))
  const { code, stderr } = await run(['serve'])
  t.match({ code, stderr }, { code: 1, stderr: /open .*EACCES.log/ })
  t.notMatch(stderr, /address/)
})

t.test('herdgate reload puts the file in force, and says what it could not', async (t) => {
  const origin = await scriptedOrigin(t, [{ headers: CACHEABLE }])
  const proxy = await spawnProxy(t, {
    origin: origin.url,
    admin: { listen: `127.0.0.1:${await reservePort(t)}` },
  })
  const reloadWith = (line) => {
    appendFileSync(proxy.file, `${line}\n`)
    return workplace(t).run(['reload', '--config', proxy.file])
  }
  t.match(await reloadWith('routes: [{ path: /me, cache: false }]'), { code: 0, stdout: /^Reloaded/ })
  t.match(await reloadWith('workers: 2'), { code: 0, stdout: /restart Herdgate to change workers/ })
  t.match(await reloadWith('rutes: []'), { code: 1, stderr: /nothing has changed.*rutes: unknown key/s })
  t.match((await proxy.get('/me')).cache, /detail=route/)
})

t.test('serve reads settings from a descriptor, and reports their mistakes as JSON', async (t) => {
  const shell = `"$0" "$1" serve --json --config <(printf 'origin: http://127.0.0.1:1\\nrutes: []')`
  const { status, stdout } = spawnSync('bash', ['-c', shell, process.execPath, BIN])
  t.equal(status, 1)
  t.match(JSON.parse(stdout), { ok: false, mistakes: [{ line: 2, key: 'rutes' }] })
})

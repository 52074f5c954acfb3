import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:http2'
import { buffer } from 'node:stream/consumers'
import t from 'tap'
import { certificate } from '../support/certificate.js'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'
import { barrier, times, until } from '../support/waiting.js'

async function secureSite(t, script) {
  const { cert, files } = await certificate(t, 'shop.test')
  const parts = await site(t, script, { tls: files })
  const trust = { ca: cert, servername: 'shop.test' }
  const session = connect(parts.proxy.url, trust).on('error', () => {})
  t.teardown(() => session.destroy())
  const request = (path, headers, options) =>
    session.request({ ':path': path, ':authority': 'shop.test', ...headers }, options)
  const h2 = async (path, headers, body) => {
    const stream = request(path, headers)
    if (body) stream.end(body)
    const [received] = await once(stream, 'response')
    return { status: received[':status'], headers: received, bytes: await buffer(stream) }
  }
  return { ...parts, trust, request, h2 }
}

t.test('HTTP/1.1 over TLS and HTTP/2 share one fetch, made for https', async (t) => {
  const hold = barrier()
  const page = randomBytes(300_000)
  const { origin, proxy, trust, h2 } = await secureSite(t, [
    {
      after: hold,
      headers: {
        ...CACHEABLE,
        'x-frame-options': ['DENY', 'DENY'],
        'x-content-type-options': ['nosniff', 'nosniff'],
      },
      body: page,
    },
  ])
  const both = () => [
    ...times(5, () => h2('/', { cookie: ['_ga=1', '_fbp=2'] })),
    ...times(5, () => proxy.get('/', { connection: 'keep-alive' }, trust)),
  ]
  const { replies } = await proxy.board(both)
  hold.open()
  for (const { bytes } of [...(await replies), ...(await Promise.all(both()))]) t.ok(bytes.equals(page))
  t.has(origin.requests, [{ headers: { host: 'shop.test', 'x-forwarded-proto': 'https' } }])
  t.equal(origin.seen.length, 1)
})

t.test('HTTP/2 passes: cookie crumbs, uploads, repeated Set-Cookie, HEAD and 304', async (t) => {
  const { origin, h2 } = await secureSite(t, ({ body, headers }) => ({
    status: headers['if-none-match'] ? 304 : 200,
    headers: { 'set-cookie': ['a=1', 'b=2'] },
    body,
  }))
  t.same((await h2('/', { cookie: ['_ga=1', 'session=2'] })).headers['set-cookie'], ['a=1', 'b=2'])
  t.equal(origin.requests[0].headers.cookie, '_ga=1; session=2')
  const upload = randomBytes(2 ** 20)
  t.ok((await h2('//a/%zz', { ':method': 'POST' }, upload)).bytes.equals(upload))
  t.equal((await h2('/', { ':method': 'HEAD' })).status, 200)
  t.equal((await h2('/', { cookie: 'a=1', 'if-none-match': '"a"' })).status, 304)
  t.equal((await h2('/', { host: 'other.test' })).status, 400)
})

t.test('over HTTP/2 a cut body is an error, and a visitor who leaves frees the origin', async (t) => {
  const responses = []
  const { origin, proxy, request } = await secureSite(
    t,
    (_, response) => void responses.push(response.writeHead(200)),
  )
  for (const leaver of ['origin', 'visitor']) {
    const stream = request('/', { cookie: 'a=1' })
    const response = await until(() => responses.pop())
    response.write('half')
    await proxy.stream()
    await once(stream, 'data')
    if (leaver === 'origin') {
      response.destroy()
      t.match((await once(stream, 'error'))[0].message, /INTERNAL_ERROR/)
    } else stream.close(8)
    await until(() => origin.active === 0)
  }
})

t.test('over HTTP/2 an upload that is broken off is not passed on as whole', async (t) => {
  const { origin, proxy, request, h2 } = await secureSite(t, [{ body: 'placed' }])
  const abort = new AbortController()
  const stream = request('/order', { ':method': 'POST' }, { signal: abort.signal }).on('error', () => {})
  await new Promise((resolve) => stream.write('quantity=1', resolve))
  await h2('/later')
  abort.abort()
  await until(() => proxy.context.tally.counts().requests.refused + origin.seen.length === 2)
  t.same(origin.seen, ['GET /later'])
})

t.test('over HTTP/2 an early answer arrives whole, and the rest of its upload is declined', async (t) => {
  const { proxy, origin, request } = await secureSite(t, [])
  const page = randomBytes(300_000)
  origin.server
    .removeAllListeners('request')
    .on('request', (_, response) => response.writeHead(413, { 'content-length': page.length }).end(page))
  const stream = request('/upload', { ':method': 'POST' })
  stream.write(Buffer.alloc(200_000))
  const parts = []
  stream.on('data', (part) => parts.push(part))
  await once(stream, 'end')
  t.ok(Buffer.concat(parts).equals(page))
  await until(() => stream.closed)
  t.equal(stream.rstCode, 0)
  t.equal(proxy.context.tally.counts().requests.pass, 1)
})

t.test('HTTP/2 answers Expect, CONNECT and a status that has no body', async (t) => {
  const { h2, request } = await secureSite(t, ({ url }) => ({
    status: url === '/reset' ? 205 : 200,
    body: 'tea',
  }))
  const upload = request('/', { ':method': 'POST', expect: '100-continue' })
  await once(upload, 'continue')
  t.equal(String(await buffer(upload.end('a=1'))), 'tea')
  t.equal((await h2('/', { expect: 'miracles' })).status, 417)
  t.equal((await h2(undefined, { ':method': 'CONNECT' }, 'x')).status, 405)
  t.has(await h2('/reset'), { status: 205, bytes: Buffer.alloc(0) })
})

t.test('an HTTP/2 stream is timed while its client holds it up, and not while the origin does', async (t) => {
  let response
  const { proxy, clock, request, h2 } = await secureSite(t, ({ url }, outgoing) => {
    if (url === '/first') return {}
    response = outgoing.writeHead(200)
    response.write('half')
  })
  const { connections } = proxy.herdgate.members.front
  const added = t.capture(connections, 'add', connections.add)
  await h2('/first')
  const opened = once(added().at(-1).args[0].session, 'stream')
  const client = request('/', { cookie: 'a=1' })
  const [stream] = await opened
  await proxy.stream()
  await once(client, 'data')
  clock.advance(1000)
  t.notOk(stream.timeout)

  client.pause()
  response.write(Buffer.alloc(2 ** 20))
  await until(() => client.readableLength >= client.readableHighWaterMark && stream.writableLength > 0)
  clock.advance(1000)
  t.equal(stream.timeout, 60_000)
})

t.test('a reload brings a new certificate', async (t) => {
  const { origin, proxy, trust } = await secureSite(t, [{}])
  const renewed = await certificate(t, 'shop.test')
  t.same(await proxy.reload({ origin: origin.url, tls: renewed.files }), [])
  t.equal((await proxy.get('/', {}, { ...trust, ca: renewed.cert })).status, 200)
  await t.rejects(proxy.get('/', {}, trust), /certificate/)
})

import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import t from 'tap'
import { WebSocket, WebSocketServer } from 'ws'
import { rawClient, rawExchange } from '../support/client.js'
import { CACHEABLE, rawOrigin } from '../support/origin.js'
import { site, testProxy } from '../support/proxy.js'
import { until } from '../support/waiting.js'

const digest = (bytes) => createHash('sha1').update(bytes).digest('hex')

t.test('any method, target and body reaches the origin as sent', async (t) => {
  const { origin, proxy } = await site(t, [{}])
  const requests = [
    ['GET', '//a//b'],
    ['GET', '/%zz?%=%'],
    ['GET', '/a/../%2e%2e\\b'],
    ['GET', '/"<>{}|^`'],
    ['DELETE', '/a', 'why'],
    ['POST', '/a', '{not json'],
    ['PUT', '/a', ''],
    ['PROPFIND', '/dav', '<x/>'],
    ['M-SEARCH', '/a'],
    ['OPTIONS', '/a'],
    ['GET', '/a', 'body'],
  ]
  for (const [method, path, body] of requests) {
    const headers =
      body === undefined
        ? {}
        : { 'content-type': method === 'POST' ? 'application/json' : ';;', 'content-length': body.length }
    t.equal((await proxy.get(path, headers, { method, body })).status, 200)
  }
  t.same(
    origin.requests.map(({ method, url, body }) => [method, url, String(body)]),
    requests.map(([method, path, body = '']) => [method, path, body]),
  )
  t.equal((await proxy.get('*', {}, { method: 'OPTIONS' })).status, 200)
})

t.test('a 20 MB upload arrives whole, with a length or in chunks, with Expect', async (t) => {
  const { origin, proxy } = await site(t, ({ body }) => ({ body: digest(body) }))
  const body = randomBytes(20 * 2 ** 20)
  for (const framing of [
    { 'content-length': body.length },
    { 'transfer-encoding': 'chunked' },
    { 'content-length': body.length, expect: '100-continue' },
  ]) {
    t.equal((await proxy.get('/up', framing, { method: 'POST', body })).body, digest(body))
    t.has(origin.requests.at(-1).headers, {
      expect: undefined,
      'content-length': framing['content-length']?.toString(),
    })
  }
})

t.test('an origin that refuses an upload early is heard', async (t) => {
  const origin = await rawOrigin(
    t,
    (text, socket) =>
      text.startsWith('POST') && socket.write('HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno'),
  )
  const proxy = await testProxy(t, { origin: origin.url })
  const client = await rawClient(t, proxy.url)
  await client.send(`POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n${'a'.repeat(200_000)}`)
  await client.closed
  t.match(client.received, /^HTTP\/1.1 413 .*Connection: close\r\n\r\nno$/s)
})

t.test('hop-by-hop headers stop here, in both directions', async (t) => {
  const { origin, proxy } = await site(t, [
    {
      headers: {
        connection: 'x-inner',
        'x-inner': '1',
        'keep-alive': 'timeout=9',
        'proxy-authenticate': 'a',
        'set-cookie': ['a=1', 'b=2'],
      },
    },
  ])
  const sent = {
    connection: 'close, x-outer',
    'x-outer': '1',
    te: 'trailers',
    'proxy-authorization': 'a',
    'keep-alive': '9',
    cookie: 'a=1',
  }
  const { headers } = await proxy.get('/', sent)
  t.has(headers, {
    'x-inner': undefined,
    'keep-alive': undefined,
    'proxy-authenticate': undefined,
    'set-cookie': ['a=1', 'b=2'],
  })
  t.has(origin.requests[0].headers, {
    'x-outer': undefined,
    te: undefined,
    'proxy-authorization': undefined,
    'keep-alive': undefined,
  })
})

t.test('X-Forwarded-* is extended for a trusted proxy and replaced for anyone else', async (t) => {
  const claims = {
    cookie: 'a=1',
    'x-forwarded-for': '203.0.113.7',
    'x-forwarded-proto': 'https',
    'x-forwarded-host': 'cdn.test',
    'x-real-ip': '203.0.113.7',
    x_forwarded_for: 'x',
  }
  for (const [trustedProxies, expected] of [
    ['127.0.0.0/8', ['203.0.113.7, 127.0.0.1', 'https', 'cdn.test', '203.0.113.7', undefined]],
    ['10.0.0.1', ['127.0.0.1', 'http', 'shop.test', undefined, undefined]],
  ]) {
    const { origin, proxy } = await site(t, [{}], { trustedProxies })
    await proxy.get('/', claims)
    t.same(
      Object.keys(claims)
        .slice(1)
        .map((name) => origin.requests[0].headers[name]),
      expected,
    )
  }
})

t.test('long and non-ASCII response headers come through byte for byte, stored or streamed', async (t) => {
  const lines = `Content-Disposition: attachment; filename="caf\xc3\xa9\xff.txt"\r\nX-Long: ${'a'.repeat(20_000)}\r\n`
  let finish
  const origin = await rawOrigin(t, (text, socket) => {
    socket.write(
      `HTTP/1.1 200 OK\r\nContent-Length: 2\r\nCache-Control: max-age=60\r\n${lines}\r\n${text.includes('Cookie') ? '' : 'ok'}`,
      'latin1',
    )
    finish = () => socket.write('ok')
  })
  const proxy = await testProxy(t, { origin: origin.url })
  for (const extra of ['', '', 'TE: trailers\r\nConnection: TE\r\n', 'Cookie: a=1\r\n']) {
    const client = await rawClient(t, proxy.url)
    await client.send(`GET / HTTP/1.1\r\nHost: a\r\n${extra}\r\n`)
    if (extra.includes('Cookie')) await proxy.stream()
    await until(() => client.received.includes('\r\n\r\n'))
    t.ok(client.received.includes(lines), extra)
    if (extra.includes('Cookie')) finish()
    await until(() => client.received.endsWith('ok'))
  }
})

t.test('early hints reach the visitor who asked, and are not stored', async (t) => {
  const { proxy } = await site(t, (_, response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' })
    return { headers: CACHEABLE }
  })
  const ask = (path, version = '1.1', extra = '') =>
    rawExchange(t, proxy.url, `GET ${path} HTTP/${version}\r\nHost: a\r\nConnection: close${extra}\r\n\r\n`)
  const hinted = /^HTTP\/1.1 103 Early Hints\r\nLink: <\/a.css>; rel=preload\r\n\r\nHTTP\/1.1 200/
  t.match(await ask('/'), hinted)
  t.match(await ask('/by-fastify', '1.1', ', x'), hinted)
  t.match(await ask('/'), /^HTTP\/1.1 200/)
  t.match(await ask('/old-client', '1.0'), /^HTTP\/1.1 200/)
})

t.test('a WebSocket is tunnelled, holds no slot and outlives the timeouts', async (t) => {
  const { origin, proxy, clock } = await site(t, [{}], { origin: { maxConcurrent: 1 } })
  new WebSocketServer({ server: origin.server, path: '/ws' }).on('connection', (peer, request) => {
    peer.send(request.headers.cookie)
    peer.on('message', (data) => peer.send(data))
  })
  const socket = new WebSocket(`${proxy.url}/ws`, { headers: { cookie: '_ga=1' } })
  t.equal(String((await once(socket, 'message'))[0]), '_ga=1')
  t.equal((await proxy.get('/')).status, 200)
  clock.advance(600_000)
  const message = randomBytes(3 * 2 ** 20)
  socket.send(message)
  t.ok((await once(socket, 'message'))[0].equals(message))
  socket.close()
  await once(socket, 'close')
  const [error] = await once(new WebSocket(`${proxy.url}/elsewhere`), 'error')
  t.match(error.message, /400/)
  await until(async () => (await proxy.herdgate.status()).connections === 0)
})

t.test('an offer of cleartext HTTP/2 is ignored, so the page is still shared', async (t) => {
  const { origin, proxy } = await site(t, [{ headers: CACHEABLE }])
  const offer = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AAMAAABk' }
  await proxy.get('/', offer)
  t.match((await proxy.get('/', offer)).cache, /; hit/)
  await proxy.get('/form', offer, { method: 'POST', body: 'a=1' })
  t.equal(String(origin.requests[1].body), 'a=1')
})

t.test(
  'events arrive one by one, outlive the origin timeout, and stop when the visitor leaves',
  async (t) => {
    let stream
    const { origin, proxy, clock } = await site(t, (_, response) => {
      stream = response.writeHead(200, { ...CACHEABLE, 'content-type': 'text/event-stream' })
      stream.flushHeaders()
    })
    const events = await proxy.open('/events', { 'accept-encoding': 'gzip' })
    for (const event of ['data: 1\n\n', 'data: 2\n\n']) {
      clock.advance(300_000)
      stream.write(event)
      t.equal(String((await once(events, 'data'))[0]), event)
    }
    events.destroy()
    await until(() => origin.active === 0)
  },
)

t.test(
  'a 100 Continue that nobody asked for is skipped, and a body that looks like one is not',
  async (t) => {
    const interim = 'HTTP/1.1 100 Continue\r\n\r\n'
    const origin = await rawOrigin(t, (_, socket) =>
      socket.write(`${interim}HTTP/1.1 200 OK\r\nContent-Length: ${interim.length}\r\n\r\n${interim}`),
    )
    const proxy = await testProxy(t, { origin: origin.url })
    for (const connection of ['new', 'kept alive'])
      t.has(await proxy.get('/'), { status: 200, body: interim }, connection)
  },
)

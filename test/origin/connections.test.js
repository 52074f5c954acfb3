import { randomBytes } from 'node:crypto'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { createServer as createSecureServer } from 'node:tls'
import t from 'tap'
import { writeTextDirectly } from '../../dist/node-internals.js'
import { ContinueFilter } from '../../dist/origin/continue-filter.js'
import { certificate } from '../support/certificate.js'
import { rawOrigin } from '../support/origin.js'
import { HOST, testProxy } from '../support/proxy.js'
import { times, until } from '../support/waiting.js'

const PASS = { cookie: 'session=1' }
/** More than the sockets' buffers and the read-ahead take together. */
const film = randomBytes(32 * 2 ** 20)
const { cert, key, files } = await certificate(t, 'origin.test')

/** `respond` is given each connection once its first request has come. */
async function proxyOver(t, scheme, respond) {
  const sockets = []
  const accept = (socket) => {
    sockets.push(socket)
    socket.on('error', () => {}).once('data', () => respond(socket))
  }
  const server = scheme === 'https' ? createSecureServer({ cert, key }, accept) : createServer(accept)
  t.teardown(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `${scheme}://127.0.0.1:${server.address().port}`
  const origin = scheme === 'https' ? { url, ca: files.cert, servername: 'origin.test' } : url
  return { sockets, proxy: await testProxy(t, { origin, cache: { maxMemory: '1MB' } }) }
}

const FRAMINGS = {
  'a length': [`Content-Length: ${film.length}\r\n\r\n`, ''],
  chunks: [`Transfer-Encoding: chunked\r\n\r\n${film.length.toString(16)}\r\n`, '\r\n0\r\n\r\n'],
  'a close': ['Connection: close\r\n\r\n', ''],
}

for (const scheme of ['http', 'https']) {
  for (const [framing, [before, after]] of Object.entries(FRAMINGS))
    t.test(`${scheme}: a body framed by ${framing} is whole after its reader has held it up`, async (t) => {
      const { proxy } = await proxyOver(t, scheme, (socket) =>
        socket.end(Buffer.concat([Buffer.from(`HTTP/1.1 200 OK\r\n${before}`), film, Buffer.from(after)])),
      )
      const response = await proxy.open('/', PASS)
      await until(() => response.readableLength >= response.readableHighWaterMark)
      t.ok((await buffer(response)).equals(film))
    })

  t.test(`${scheme}: a tunnel carries what came with the 101, and ends after its last byte`, async (t) => {
    const head = 'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'
    const { proxy } = await proxyOver(t, scheme, (socket) =>
      socket.end(Buffer.concat([Buffer.from(head), film])),
    )
    const client = connect(new URL(proxy.url).port, '127.0.0.1')
    client.write(`GET / HTTP/1.1\r\nHost: ${HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n`)
    const received = await buffer(client)
    t.ok(received.subarray(received.indexOf('\r\n\r\n') + 4).equals(film))
  })
}

t.test('a new connection to an HTTPS origin resumes the session', async (t) => {
  const { proxy, sockets } = await proxyOver(t, 'https', (socket) =>
    socket.end(`HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n${socket.isSessionReused()}`),
  )
  t.same([(await proxy.get('/', PASS)).body, (await proxy.get('/', PASS)).body], ['false', 'true'])
  t.equal(sockets.length, 2)
})

t.test('an answer that nobody asked for is not given to the request that waited for the slot', async (t) => {
  const answer = (body) =>
    `HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\nContent-Length: ${body.length}\r\n\r\n${body}`
  let first
  const origin = await rawOrigin(t, (text, socket) => {
    if (text.startsWith('GET /account')) first = socket
    else socket.write(answer('page'))
  })
  const proxy = await testProxy(t, { origin: { url: origin.url, maxConcurrent: 1 } })
  const own = proxy.get('/account', PASS)
  await until(() => first)
  const queued = proxy.get('/page')
  await proxy.untilQueued(1)
  // The stray one reaches the proxy just after it has read the end of the first.
  const sendStray = () => first.write(answer('secret'))
  subscribe('undici:request:trailers', sendStray)
  t.teardown(() => unsubscribe('undici:request:trailers', sendStray))
  first.write(answer('mine'))
  t.same([(await own).body, (await queued).body], ['mine', 'page'])
})

t.test('text that the kernel takes only in part is sent whole', async (t) => {
  const server = createServer()
  t.teardown(() => server.close())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const socket = connect(server.address().port, '127.0.0.1')
  const [[far]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')])
  writeTextDirectly(socket)
  socket.write(film.toString('latin1'), 'latin1')
  socket.write('end', 'latin1')
  socket.end()
  t.ok((await buffer(far)).equals(Buffer.concat([film, Buffer.from('end')])))
})

const CONTINUE = 'HTTP/1.1 100 Continue\r\nServer: old\r\n\r\n'
const HINTS = 'HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n'
const FINAL = `HTTP/1.1 200 OK\r\nContent-Length: ${CONTINUE.length}\r\n\r\n${CONTINUE}`

t.test('a 100 Continue is skipped before and after other interim answers', async (t) => {
  const { proxy } = await proxyOver(t, 'http', (socket) => socket.write(CONTINUE + HINTS + CONTINUE + FINAL))
  t.has(await proxy.get('/'), { status: 200, body: CONTINUE })
})

t.test('and wherever the reads cut it', async (t) => {
  const sent = Buffer.from(CONTINUE + HINTS + CONTINUE + FINAL)
  const passedBy = (size) => {
    const filter = new ContinueFilter()
    filter.expectHead()
    return times(Math.ceil(sent.length / size), (at) =>
      filter.pass(sent.subarray(at * size, (at + 1) * size)),
    )
  }
  t.same(new Set(times(sent.length, (size) => passedBy(size + 1).join(''))), new Set([HINTS + FINAL]))
})

t.test('an interim head that never ends fails the fetch', async (t) => {
  const { proxy } = await proxyOver(t, 'http', (socket) => socket.write(CONTINUE.trim().padEnd(70_000, 'x')))
  t.equal((await proxy.get('/', PASS)).status, 502)
})

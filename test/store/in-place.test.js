// A response that comes in one read is stored in that read's buffer.
import t from 'tap'
import { copyOfRead } from '../../dist/http/head-room.js'
import { Rendition } from '../../dist/store/rendition.js'
import { rawExchange } from '../support/client.js'
import { innerProxy } from '../support/inner-proxy.js'
import { rawOrigin } from '../support/origin.js'
import { HOST } from '../support/proxy.js'

t.test('its hits hold nothing else of that read', async (t) => {
  const head = 'HTTP/1.1 200 OK\r\nCache-Control: max-age=600, private="X-Own"\r\nX-Own: secret\r\n'
  const origin = await rawOrigin(t, (_, socket) =>
    socket.write(`${head}Transfer-Encoding: chunked\r\n\r\n3\r\ntea\r\n0\r\nX-Last: secret\r\n\r\n`),
  )
  const proxy = await innerProxy(t, { origin: origin.url })
  t.equal((await proxy.get('/')).headers['x-own'], 'secret')
  const request = `GET / HTTP/1.1\r\nHost: ${HOST}\r\n`
  const answers = await rawExchange(
    t,
    proxy.url,
    `${request}\r\n${request}\r\n${request}Connection: close\r\n\r\n`,
  )
  t.match(answers, /^(?:HTTP\/1\.1 200 OK\r\n(?:.+\r\n)+\r\ntea){3}$/)
  t.notMatch(answers, /secret|fwd=/)
  const [page] = proxy.site.store.pages
  t.equal(page.renditions.identity.body.buffer.isTaken, true, 'it was stored in place')
})

t.test('only one rendition gets the buffer, and only if its head fits and little is wasted', async (t) => {
  const bodyAfter = (head) => copyOfRead(Buffer.alloc(head + 10), head + 10).subarray(head)
  const isInPlace = (body, headers = []) => new Rendition(headers, [body]).body.buffer === body.buffer
  const body = bodyAfter(100)
  t.same([isInPlace(body), isInPlace(body)], [true, false])
  t.equal(isInPlace(bodyAfter(100), ['Link', 'x'.repeat(500)]), false)
  t.equal(isInPlace(bodyAfter(5000)), false)
  t.equal(isInPlace(Buffer.alloc(700).subarray(600)), false)
})

import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { isDeepStrictEqual } from 'node:util'
import t from 'tap'
import { PipeChannel } from '../../dist/cluster/pipe-channel.js'
import { until } from '../support/waiting.js'

for (const [readBytes, largest] of [
  [1, 300],
  [7, 9000],
  [65_536, 3_000_000],
])
  t.test(`messages arrive whole and in order when read ${readBytes} bytes at a time`, async (t) => {
    const echo = createServer((socket) => socket.on('error', () => {}).pipe(socket))
    await once(echo.listen(0, '127.0.0.1'), 'listening')
    t.teardown(() => echo.close())
    const channel = new PipeChannel((whole, receive) => {
      const buffer = whole.subarray(0, readBytes)
      const onread = { buffer, callback: (length) => receive(buffer, length) }
      const socket = connect({ host: '127.0.0.1', port: echo.address().port, onread })
      t.teardown(() => socket.destroy())
      return socket
    })
    const received = []
    channel.on('message', (message) => received.push(message))
    const sent = [0, largest, 1, 100].map((size, n) => ({
      sites: new Map([['é', n]]),
      bytes: Buffer.alloc(size, `page ${n}`),
    }))
    for (const message of sent) channel.send(message)
    await until(() => received.length === sent.length)
    t.ok(isDeepStrictEqual(received, sent))
  })

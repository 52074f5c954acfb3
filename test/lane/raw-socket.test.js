import { once } from 'node:events'
import { createServer } from 'node:net'
import t from 'tap'
import { acceptRaw, writeNow } from '../../dist/lane/raw-socket.js'
import { rawClient } from '../support/client.js'
import { until } from '../support/waiting.js'

t.test(
  `Node ${process.version} lets accepted sockets share a read buffer and be written directly`,
  async (t) => {
    const server = createServer(() => t.fail('the server made a socket of its own'))
    t.teardown(() => server.close())
    await once(server.listen(0, '127.0.0.1'), 'listening')
    const reads = []
    acceptRaw(server, (socket) => {
      t.teardown(() => socket.destroy())
      return (bytes, length) => reads.push({ socket, bytes, text: bytes.toString('latin1', 0, length) })
    })
    const url = `http://127.0.0.1:${server.address().port}`
    const clients = [await rawClient(t, url), await rawClient(t, url)]
    for (const [index, client] of clients.entries()) {
      await client.send(`from ${index}`)
      await until(() => reads[index])
    }
    t.same(
      reads.map(({ text, socket }) => [text, socket.remoteAddress]),
      [
        ['from 0', '127.0.0.1'],
        ['from 1', '127.0.0.1'],
      ],
    )
    t.equal(reads[0].bytes, reads[1].bytes)

    const { socket } = reads[0]
    t.equal(writeNow(socket, Buffer.from('tea')), 3)
    await until(() => clients[0].received === 'tea')
    const flood = Buffer.alloc(64 * 2 ** 20)
    t.ok(writeNow(socket, flood) < flood.length, 'a full socket takes a part, and does not block')
    socket.destroy()
    t.equal(writeNow(socket, flood), 0, 'a closed descriptor is never written to')
  },
)

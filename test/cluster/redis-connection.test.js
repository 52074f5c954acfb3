import { once } from 'node:events'
import { createServer } from 'node:net'
import t from 'tap'
import { RedisConnection } from '../../dist/cluster/redis-connection.js'

t.test('a second error from a failed TLS handshake is not thrown', async (t) => {
  const server = createServer((socket) => socket.on('error', () => {}).end('not TLS\r\n')).listen(
    0,
    '127.0.0.1',
  )
  t.teardown(() => server.close())
  await once(server, 'listening')
  const { client } = new RedisConnection(`rediss://127.0.0.1:${server.address().port}`, undefined, () => {})
  await t.rejects(client.connect())
  t.doesNotThrow(() => client.stream.emit('error', new Error('an alert')))
})

import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'
import { barrier, times, until } from '../support/waiting.js'

const small = { cache: { maxPageSize: '100KB' } }
const film = randomBytes(3 * 2 ** 20)

t.test('a body over maxPageSize reaches every waiter whole and is not stored', async (t) => {
  for (const framing of [{ 'content-length': film.length }, {}]) {
    const hold = barrier()
    const { origin, proxy } = await site(
      t,
      [{ after: hold, headers: { ...CACHEABLE, ...framing }, body: film }],
      small,
    )
    const { replies } = await proxy.waitingFor(() => times(3, () => proxy.get('/')))
    hold.open()
    for (const { bytes } of await replies) t.ok(bytes.equals(film))
    t.equal(origin.seen.length, 1)
    t.has((await proxy.herdgate.status()).store, { pages: 0, bytes: 0 })
  }
})

t.test('seeking in a file too big to store goes to the origin as sent', async (t) => {
  const { origin, proxy } = await site(
    t,
    ({ headers }) => {
      const [, from, to] = /(\d+)-(\d+)/.exec(headers.range ?? '') ?? []
      if (!from) return { headers: { ...CACHEABLE, 'content-length': film.length }, body: film }
      return {
        status: 206,
        headers: { 'content-range': `bytes ${from}-${to}/${film.length}` },
        body: film.subarray(Number(from), Number(to) + 1),
      }
    },
    small,
  )
  for (const from of [2_000_000, 5]) {
    const { status, bytes } = await proxy.get('/', { range: `bytes=${from}-${from + 9}` })
    t.same([status, bytes], [206, film.subarray(from, from + 10)])
  }
  await proxy.get('/', {}, { method: 'HEAD' })
  t.same(
    origin.requests.map(({ method, headers }) => headers.range ?? method),
    ['GET', 'bytes=2000000-2000009', 'bytes=5-14', 'HEAD'],
  )
})

t.test('an endless body obeys its reader, takes no more waiters and ends with its last reader', async (t) => {
  const sources = []
  const { origin, proxy } = await site(
    t,
    (_, response) => {
      const source = new Readable({ read: () => source.push(film.subarray(0, 65_536)) })
      sources.push({ source, response })
      source.pipe(response.writeHead(200, CACHEABLE))
    },
    small,
  )
  const first = await proxy.open('/')
  await until(() => sources[0].response.socket.writableLength > 0)
  const second = await proxy.open('/')
  for (let read = 0; read < 64 * 2 ** 20; read += second.read()?.length ?? 0)
    if (!second.readableLength) await once(second, 'readable')
  t.ok(sources[0].response.socket.bytesWritten < 32 * 2 ** 20, 'no more than socket buffers take')
  t.equal(origin.seen.length, 2)
  first.destroy()
  second.destroy()
  await until(() => origin.active === 0)
})

t.test('a reader who holds up others is broken off, and a lone one is not', async (t) => {
  const hold = barrier()
  const body = Buffer.alloc(40 * 2 ** 20)
  const { proxy, clock } = await site(t, [{ after: hold, headers: CACHEABLE, body }], small)
  const { replies } = await proxy.waitingFor(() => times(2, () => proxy.open('/')))
  hold.open()
  const [stalled, quick] = await replies
  let whole
  buffer(quick).then((bytes) => {
    whole = bytes
  })
  await until(() => {
    clock.advance(20)
    return whole
  })
  t.equal(whole.length, body.length)
  await t.rejects(buffer(stalled), /aborted/)

  const lone = await proxy.open('/other')
  await until(() => clock.pending(100))
  clock.advance(10_000)
  t.equal((await buffer(lone)).length, body.length)
  t.match(
    proxy.logs.filter(({ msg }) => /slow clients/.test(msg)),
    { length: 1, 0: { target: '/', clients: 1 } },
  )
})

t.test('a page whose length shows that it will find no room is not called stored', async (t) => {
  const [part, length] = [Buffer.alloc(3 * 2 ** 20), 3.5 * 2 ** 20]
  const { proxy } = await site(
    t,
    ({ number }, response) => {
      response.writeHead(200, { ...CACHEABLE, 'content-length': length }).write(number === 1 ? part : '.')
    },
    { cache: { maxMemory: '8MB' } },
  )
  const statuses = []
  for (const path of ['/first', '/second']) {
    const reply = proxy.open(path)
    await proxy.stream()
    statuses.push((await reply).on('error', () => {}).resume().headers['cache-status'])
    await until(async () => (await proxy.herdgate.status()).store.bytes >= part.length)
  }
  t.same(
    statuses.map((status) => status.includes('; stored')),
    [true, false],
  )
})

t.test('a slow reader holds nobody up on a page that finds no room to be kept', async (t) => {
  const body = Buffer.concat(times(5, () => film))
  const holds = times(3, barrier)
  const { proxy } = await site(
    t,
    async ({ number }, response) => {
      response.writeHead(200, CACHEABLE).write(body.subarray(0, 1))
      await holds[number - 1].wait()
      response.end(body.subarray(1))
    },
    { cache: { maxMemory: '64MB' } },
  )
  const unread = []
  for (const [index, hold] of holds.entries()) {
    const { replies } = await proxy.waitingFor(() => times(2, () => proxy.open(`/${index}`)))
    await proxy.stream()
    const [fast, slow] = await replies
    hold.open()
    t.ok((await buffer(fast)).equals(body))
    unread.push(slow)
  }
  t.not((await proxy.herdgate.status()).store.pages, holds.length, 'there was no room for all')
  for (const slow of unread) t.ok((await buffer(slow)).equals(body))
})

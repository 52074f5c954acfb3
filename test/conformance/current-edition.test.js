// Situations that the suite's repository tests and its npm edition lacks, or judges by the RFC before 9111.
import t from 'tap'
import { CACHEABLE } from '../support/origin.js'
import { site } from '../support/proxy.js'

const HOUR = { 'cache-control': 'max-age=3600' }
const cdn = (value, others) => ({ 'cdn-cache-control': value, ...others })

/** Whether a response with these headers is used again five seconds later. */
async function reuse(t, cases) {
  const { origin, proxy, clock } = await site(t, ({ url }) => ({
    headers: cases[url.slice(1)][1],
    body: 'tea',
  }))
  for (const [index, [reused, headers]] of cases.entries()) {
    await proxy.get(`/${index}`)
    clock.advance(5000)
    await proxy.get(`/${index}`)
    const fetches = origin.seen.filter((line) => line === `GET /${index}`).length
    t.equal(fetches, reused ? 1 : 2, `${reused ? 'reused' : 'not reused'}: ${JSON.stringify(headers)}`)
  }
}

t.test('an invalid Age is ignored, the first of a list counts, and a huge one is stale', (t) => {
  const aged = (reused) => (age) => [reused, { ...HOUR, age }]
  return reuse(t, [
    ...['old', '-9000', '9000.0', '1, 9000', ['1', '9000'], ['60', '60']].map(aged(true)),
    ...['9000, 1', ['9000', '1'], `${2 ** 31 - 1}`, `${2 ** 31}`, `${2 ** 31 + 1}`].map(aged(false)),
  ])
})

t.test('Expires is read in the three HTTP forms, and anything else has expired', (t) => {
  const expiring = (reused) => (expires) => [reused, { expires }]
  return reuse(t, [
    ...[
      'Sat, 01 Jan 2039 10:00:00 GMT',
      'Mon, 01 Jan 2300 10:00:00 GMT',
      'Monday, 02-Jan-62 10:00:00 GMT',
      'Mon Jan  2 10:00:00 2062',
      'MON, 02 jan 2062 10:00:00 Gmt',
    ].map(expiring(true)),
    ...[
      'Mon, 02 Jan 2062 10:00:00 UTC',
      'Mon, 02 Jan 62 10:00:00 GMT',
      'Mon 02 Jan 2062 10:00:00 GMT',
      'Mon, 02  Jan 2062 10:00:00 GMT',
      'Mon, 02-Jan-2062 10:00:00 GMT',
      'Mon, 02 Jan 2062 10.00.00 GMT',
      'Mon, 02 Jan 2062 9:00:00 GMT',
      ['Mon, 02 Jan 2062 10:00:00 GMT', 'Mon, 02 Jan 2062 11:00:00 GMT'],
    ].map(expiring(false)),
  ])
})

t.test('a valid CDN-Cache-Control is read in place of Cache-Control and Expires', (t) =>
  reuse(t, [
    [true, cdn('max-age=60')],
    [true, cdn(`max-age=${2 ** 31}`)],
    [true, cdn('max-age=500000000000')],
    [true, cdn('other, max-age=60')],
    [true, cdn('max-age=60', { expires: '0' })],
    [true, cdn('max-age=60', { 'cache-control': 'max-age=1' })],
    [true, cdn('max-age=60', { 'cache-control': 'no-store' })],
    [false, cdn('max-age=60', { age: '90' })],
    [false, cdn('max-age=0', { expires: 'Mon, 02 Jan 2062 10:00:00 GMT' })],
    ...['max-age=1', 'private', 'no-cache', 'no-store'].map((value) => [false, cdn(value, HOUR)]),
    ...['max-age=60, $$', 'max-age="60"'].map((value) => [
      false,
      cdn(value, { 'cache-control': 'no-store' }),
    ]),
  ]),
)

t.test('must-understand lifts no-store for a known status', (t) =>
  reuse(t, [[true, { 'cache-control': 'max-age=60, no-store, must-understand' }]]),
)

for (const directive of ['must-revalidate', 'proxy-revalidate', 'no-cache', 's-maxage=2']) {
  t.test(`${directive} forbids a stale copy when the origin hangs up`, async (t) => {
    const { proxy, clock } = await site(t, ({ number }, response) => {
      if (number === 1) return { headers: { 'cache-control': `max-age=2, ${directive}`, 'x-copy': 'old' } }
      response.destroy()
    })
    await proxy.get('/')
    clock.advance(3000)
    const { status, headers } = await proxy.get('/')
    t.same([status, headers['x-copy']], [502, undefined])
  })
}

t.test('stale-while-revalidate ends with its window', async (t) => {
  const { proxy, clock } = await site(t, ({ number }) => ({
    headers: {
      'cache-control': number === 1 ? 'max-age=1, stale-while-revalidate=4' : 'no-cache',
      etag: `"${number}"`,
    },
    body: `copy ${number}`,
  }))
  await proxy.get('/')
  clock.advance(3000)
  t.equal((await proxy.get('/')).body, 'copy 1')
  await proxy.settled()
  clock.advance(3000)
  t.equal((await proxy.get('/')).body, 'copy 3')
})

t.test('headers updated by a 304 are in the hits that follow', async (t) => {
  const headers = (value) => ({
    'cache-control': 'max-age=2',
    etag: '"a"',
    'content-type': `text/${value}`,
    'x-note': value,
  })
  const { origin, proxy, clock } = await site(t, [
    { headers: headers('plain'), body: 'tea' },
    { status: 304, headers: headers('html') },
  ])
  await proxy.get('/')
  clock.advance(3000)
  for (const reply of [await proxy.get('/'), await proxy.get('/')])
    t.match(reply, { status: 200, body: 'tea', headers: { 'content-type': 'text/html', 'x-note': 'html' } })
  t.equal(origin.seen.length, 2)
})

const interims = {
  102: (response) => response.writeProcessing(),
  103: (response) => response.writeEarlyHints({ link: '</a.css>; rel=preload; as=style', 'x-hint': 'early' }),
}
for (const [status, send] of Object.entries(interims)) {
  t.test(`a ${status} reaches the client that caused the fetch, and is not stored`, async (t) => {
    const { origin, proxy } = await site(t, (_, response) => {
      send(response)
      return { headers: CACHEABLE, body: 'tea' }
    })
    const visit = async () => {
      const interim = []
      const onRequest = (request) =>
        request.on('information', ({ statusCode, headers }) => interim.push([statusCode, headers['x-hint']]))
      const { body, headers } = await proxy.get('/', {}, { onRequest })
      return { interim, body, hint: headers['x-hint'] }
    }
    const expected = [Number(status), status === '103' ? 'early' : undefined]
    t.strictSame(await visit(), { interim: [expected], body: 'tea', hint: undefined })
    t.strictSame(await visit(), { interim: [], body: 'tea', hint: undefined })
    t.equal(origin.seen.length, 1)
  })
}

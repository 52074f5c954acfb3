import { setImmediate as nextTurn } from 'node:timers/promises'
import t from 'tap'
import { createCache, LoadError } from '../../dist/index.js'
import { manualClock } from '../support/clock.js'
import { times, until } from '../support/waiting.js'
import { heldLoad, TTLS } from './loads.js'

function setUp(options) {
  const [clock, errors, load] = [manualClock(), [], heldLoad()]
  const cache = createCache({ clock, onError: (error, key) => errors.push([error, key]), ...options })
  const get = (ttls = TTLS, key = 'tea') => cache.get(key, load, ttls)
  /** Stores a value that took `ms` to load. */
  const prime = async (value, ms = 0) => {
    const got = get()
    await nextTurn()
    clock.advance(ms)
    load.calls.pop().resolve(value)
    await got
  }
  return { cache, clock, errors, load, get, prime }
}

t.test('a hard miss loads once for all callers, and a fresh value loads nothing', async (t) => {
  const { clock, load, get } = setUp()
  const callers = times(500, () => get())
  const value = { name: 'tea' }
  ;(await load.call(1)).resolve(value)
  t.same([...new Set(await Promise.all(callers))], [value])
  clock.advance(59_999)
  t.equal(await get(), value)
  await nextTurn()
  t.equal(load.calls.length, 1)
  t.equal(clock.pending(), 0, 'no timer is left')
})

t.test('a stale value returns at once while one refresh runs', async (t) => {
  const { clock, load, get, prime } = setUp()
  await prime('old')
  clock.advance(299_999)
  t.same(
    await Promise.all(times(50, () => get())),
    times(50, () => 'old'),
  )
  clock.advance(1)
  const late = get()
  ;(await load.call(1)).resolve('new')
  t.equal(await late, 'new', 'past hardTtl a caller waits for that same refresh')
  t.equal(load.calls.length, 1)
})

t.test('each caller is held to the lifetimes that it gave', async (t) => {
  const { clock, load, get, prime } = setUp()
  await prime('old')
  clock.advance(5000)
  const strict = get({ softTtl: 5000 })
  t.equal(await get(), 'old')
  ;(await load.call(1)).resolve('new')
  t.equal(await strict, 'new')
})

t.test('a softTtl of 0 only joins callers together', async (t) => {
  const { cache } = setUp()
  let loads = 0
  const get = () => cache.get('tea', () => ++loads, { softTtl: 0 })
  t.same([await Promise.all([get(), get()]), await get()], [[1, 1], 2])
})

t.test('jitter shortens softTtl, and never lengthens either lifetime', async (t) => {
  const { clock, load, get, prime } = setUp({ jitter: 0.5, earlyRefresh: 0 })
  clock.dice = 0.5
  await prime('old')
  clock.advance(44_999)
  await get()
  await nextTurn()
  t.equal(load.calls.length, 0)
  clock.advance(1)
  t.equal(await get(), 'old')
  t.ok(await load.call(1))
})

t.test(
  'a hot value that is slow to load is refreshed early, but not in the first half of its life',
  async (t) => {
    for (const [earlyRefresh, age, loads] of [
      [1, 29_999, 0],
      [1, 55_000, 1],
      [0, 59_999, 0],
    ]) {
      const { clock, load, get, prime } = setUp({ earlyRefresh })
      await prime('old', 5000)
      clock.dice = 0.9999
      clock.advance(age)
      t.same([await get(), await get()], ['old', 'old'])
      await nextTurn()
      t.equal(load.calls.length, loads)
    }
  },
)

t.test('undefined and other falsy values are cached, under any key', async (t) => {
  const { cache } = setUp()
  const keys = ['', '/', '__proto__', 'a b', '茶', '*']
  for (const [at, value] of [undefined, null, 0, '', false, NaN].entries()) {
    t.ok(Object.is(await cache.get(keys[at], () => value, TTLS), value))
    t.ok(Object.is(await cache.get(keys[at], () => 'loaded again', TTLS), value))
  }
  await cache.delete('/')
  t.same(await Promise.all(keys.slice(0, 3).map((key) => cache.get(key, () => 'new', TTLS))), [
    undefined,
    'new',
    0,
  ])
})

t.test('callers share a failure, and however often a load fails the next caller gets a try', async (t) => {
  const { cache, errors } = setUp()
  const thrown = [new Error('down'), 'text', undefined, Object.create(null)]
  for (const error of thrown) {
    const load = () => {
      throw error
    }
    const outcomes = await Promise.allSettled(times(10, () => cache.get('tea', load, TTLS)))
    t.ok(outcomes.every(({ status, reason }) => status === 'rejected' && reason === error))
  }
  t.same(
    errors,
    thrown.map((error) => [error, 'tea']),
  )
  t.equal(await cache.get('tea', () => 'back', TTLS), 'back')
})

t.test('failing refreshes keep the stale value and back off, until hardTtl', async (t) => {
  const { cache, clock, errors, prime } = setUp()
  await prime('old')
  clock.advance(60_000)
  const get = () => cache.get('tea', () => Promise.reject(new Error('down')), TTLS)
  for (let n = 0; n < 20; n++) {
    t.equal(await get(), 'old')
    await nextTurn()
  }
  t.equal(errors.length, 2)
  clock.advance(250)
  await get()
  await until(() => errors.length === 3)
  clock.advance(240_000)
  await t.rejects(get(), { message: 'down' })
})

t.test('a load that hangs is joined by up to two more, and fails at the timeout', async (t) => {
  const { clock, load, get } = setUp()
  const outcomes = Promise.allSettled([get(), get()])
  for (let waited = 0; waited < 8; waited++) {
    await nextTurn()
    t.equal(load.calls.length, Math.min(3, waited + 1))
    clock.advance(10_000)
  }
  t.ok((await outcomes).every(({ reason }) => reason instanceof LoadError))
  const next = get()
  ;(await load.call(4)).resolve('new')
  load.calls[0].resolve('too late')
  t.same([await next, await get()], ['new', 'new'])
})

t.test('an older load never overwrites a newer', async (t) => {
  const { clock, load, get } = setUp()
  const callers = Promise.all([get(), get()])
  await load.call(1)
  clock.advance(10_000)
  ;(await load.call(2)).resolve('newer')
  t.same(await callers, ['newer', 'newer'])
  load.calls[0].resolve('older')
  await nextTurn()
  t.equal(await get(), 'newer')
})

for (const [name, drop] of [
  ['delete', (cache) => cache.delete('tea')],
  ['clear', (cache) => cache.clear()],
]) {
  t.test(`${name} beats a load that has begun`, async (t) => {
    const { cache, load, get } = setUp()
    const before = get()
    const first = await load.call(1)
    await drop(cache)
    const after = get()
    first.resolve('old')
    t.equal(await before, 'old')
    const later = get()
    ;(await load.call(2)).resolve('new')
    t.same([await after, await later], ['new', 'new'])
    await drop(cache)
    t.equal(await cache.get('tea', () => 'newest', TTLS), 'newest')
  })
}

t.test('a soft delete lets the value cover its refresh', async (t) => {
  const { cache, load, get, prime } = setUp()
  await prime('old')
  await cache.delete('tea', { soft: true })
  t.equal(await get(), 'old')
  ;(await load.call(1)).resolve('new')
  await nextTurn()
  t.equal(await get(), 'new')
})

t.test('the least recently used value goes first', async (t) => {
  const { cache } = setUp({ maxEntries: 2 })
  const loaded = []
  for (const key of 'abacab') await cache.get(key, () => loaded.push(key), TTLS)
  t.equal(loaded.join(''), 'abcb')
})

t.test('a mistake is named', async (t) => {
  for (const [options, message] of [
    [{ maxEntrys: 5 }, /maxEntrys/],
    [{ jitter: 2 }, /jitter/],
    [{ timeout: 'soon' }, /expected a duration.*\n.*timeout/],
    [{ onError: 'log' }, /expected a function\n.*onError/],
    [{ log: {} }, /info, warn\n.*log/],
    [{ redis: 'localhost:6379' }, /expected a URL such as redis:/],
    [{ redis: 'redis://:50%secret@127.0.0.1' }, /%25/],
    [{ redis: 'redis://:a/secret@127.0.0.1' }, /percent-encoded/],
    [{ redis: 'redis://:secret@127.0.0.1/cache' }, /database number/],
  ]) {
    const error = t.throws(() => createCache(options), { name: 'TypeError', message })
    t.notMatch(error.message, 'secret')
  }
  const { cache, load } = setUp()
  for (const [args, message] of [
    [[7, load, TTLS], /key: expected a string/],
    [['tea', Promise.resolve(1), TTLS], /load: expected a function/],
    [['tea', load], /softTtl: expected a duration/],
    [['tea', load, { softTtl: '60' }], /softTtl: expected a duration.*'60'/],
    [['tea', load, { softTtl: -1 }], /softTtl/],
    [['tea', load, { softTtl: 1, hardTtl: NaN }], /hardTtl: expected/],
    [['tea', load, { softTtl: '60s', hardTtl: '5s' }], /cannot be shorter/],
    [['tea', load, { softTtl: '60s', hardTTL: '5m' }], /hardTTL: unknown option/],
  ]) {
    await t.rejects(cache.get(...args), { message })
  }
  await t.rejects(cache.delete(7), { message: /key: expected a string/ })
  t.equal(load.calls.length, 0)
})

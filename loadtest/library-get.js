// Times `get` at a usual size and at ten times that: `node --expose-gc loadtest/library-get.js`.
import { createCache } from '../dist/index.js'
import { times } from '../test/support/waiting.js'
import { rounded } from './support/statistics.js'

const HITS = 1_000_000
const TTLS = { softTtl: '60s', hardTtl: '300s' }

/** Processor time, which other programs on the machine disturb less than the clock's. */
async function microsecondsEach(count, work) {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return rounded((user + system) / count, 2)
}

function heapUsed() {
  globalThis.gc()
  return process.memoryUsage().heapUsed
}

async function measure(size, callers) {
  const cache = createCache()
  const keys = times(size, (n) => `product:${n}`)
  const get = (key) => cache.get(key, () => 1, TTLS)
  const inTurn = (count) => async () => {
    for (let n = 0; n < count; n++) await get(keys[(n * 7919) % size])
  }
  const empty = heapUsed()
  const miss = await microsecondsEach(size, inTurn(size))
  const bytes = rounded((heapUsed() - empty) / size)
  const hit = await microsecondsEach(HITS, inTurn(HITS))
  const joined = await microsecondsEach(callers * 20, async () => {
    for (let round = 0; round < 20; round++) await Promise.all(times(callers, () => get(`cold:${round}`)))
  })
  return { keys: size, 'hit µs': hit, 'miss µs': miss, 'bytes a key': bytes, callers, 'caller µs': joined }
}

// The first run warms the compiler.
await measure(10_000, 500)
console.table([await measure(10_000, 500), await measure(100_000, 5000)])

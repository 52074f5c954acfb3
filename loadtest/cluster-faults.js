// Times what the tests only put in order: `node loadtest/cluster-faults.js`, with redis-server installed.
import { setTimeout as pause } from 'node:timers/promises'
import { countingOrigin, startMachines, untilCluster } from '../test/cluster/fleet.js'
import { relayTo, startRedis } from '../test/support/redis.js'
import { barrier, until } from '../test/support/waiting.js'
import { printVerdicts } from './support/command-line.js'
import { median, rounded } from './support/statistics.js'

const ROUNDS = 10
const LOCK_TIMEOUT_MS = 2000
const teardowns = []
const run = { teardown: (undo) => teardowns.unshift(undo) }
const timings = {}

async function time(name, limit, work) {
  const start = performance.now()
  await work()
  timings[name] ??= { limit, ms: [] }
  timings[name].ms.push(performance.now() - start)
}

/** Starts a fetch that the origin never answers. */
async function holdLock(origin, machine, path) {
  const after = barrier()
  origin.pages[path] = (_, build) => build === 1 && { after }
  machine.get(path).catch(() => {})
  await after.reached
}

try {
  const [origin, redis] = [await countingOrigin(run), await startRedis(run)]
  const relay = await relayTo(run, redis)
  const [a, b] = await startMachines(run, origin, [
    { cluster: { redis: redis.url } },
    { cluster: { redis: relay.url } },
  ])
  const untilPurged = (path) => until(async () => (await b.get(path)).body !== `${path} 1`)
  const faults = {
    frozen: [redis.freeze, redis.thaw],
    'killed, and back empty': [redis.kill, redis.start],
    'cut off': [relay.cut, relay.mend],
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const [fault, [begin, end]] of Object.entries(faults)) {
      const path = (name) => `/${round}/${begin.name}/${name}`
      for (const machine of [a, b]) await untilCluster(machine, { connected: true, machines: 2 })
      for (const name of ['healthy', 'purged']) await b.get(path(name))
      await time('a purge reaches the other machine', 500, async () => {
        await a.purge({ urls: path('healthy'), hard: true })
        await untilPurged(path('healthy'))
      })
      await holdLock(origin, a, path('held'))
      const waiting = b.get(path('held'))
      // Each round meets the heartbeats at another point.
      await pause(100 + round * 103)
      await begin()
      await Promise.all([
        time(`${fault}: a waiter's delay`, 500, () => waiting),
        time(`${fault}: a miss's delay`, 500, () => b.get(path('cold'))),
        time(`${fault}: a purge's delay`, 500, () => a.purge({ urls: path('purged'), hard: true })),
      ])
      await pause(round * 211)
      await end()
      await time(`${fault}: the purge arrives after the return`, 3000, () => untilPurged(path('purged')))
    }
  }

  const settings = {
    cluster: { redis: redis.url, prefix: 'other:' },
    origin: { lockTimeout: `${LOCK_TIMEOUT_MS}ms` },
  }
  const [holder, heir] = await startMachines(run, origin, [settings, settings])
  await holdLock(origin, holder, '/orphan')
  await time(`holder killed: takeover, lockTimeout ${LOCK_TIMEOUT_MS}`, LOCK_TIMEOUT_MS + 500, () =>
    Promise.all([holder.stop('SIGKILL'), heir.get('/orphan')]),
  )
} finally {
  for (const undo of teardowns) await undo()
}

const verdicts = Object.entries(timings).map(([name, { limit, ms }]) => [
  `${name}: median ${rounded(median(ms))} ms, worst ${rounded(Math.max(...ms))}, limit ${limit}`,
  Math.max(...ms) <= limit,
])
process.exitCode = printVerdicts(Object.fromEntries(verdicts)) ? 0 : 1

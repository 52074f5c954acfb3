// What Redis carries for a large cluster. The coordinators and Redis are real; the machines share this process,
// and their builds take no time.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as pause } from 'node:timers/promises'
import { program } from 'commander'
import { Redis } from 'ioredis'
import { RedisCoordinator } from '../dist/cluster/redis-coordinator.js'
import { MAX_PUT_BACK } from '../dist/cluster/redis-purges.js'
import { MAX_LOGGED_PURGES } from '../dist/cluster/redis-scripts.js'
import { startProxy } from '../dist/index.js'
import { startRedis } from './servers/redis.js'
import { printVerdicts, wholeNumber } from './support/command-line.js'
import { rounded } from './support/statistics.js'

const SAMPLE = 500
const LARGE_BODY = Buffer.alloc(50_000)
const AT_ONCE = 100
const IDLE_SECONDS = 5
const PATIENCE_MS = 120_000

const options = program
  .option('--machines <count>', 'how many', wholeNumber, 50)
  .option('--pages <count>', 'about 2 KB of memory each', wholeNumber, 1_000_000)
  .parse()
  .opts()

const url = await startRedis({})
const redis = new Redis(url)
const table = {}
let losses = 0

async function join() {
  const log = { info() {}, warn: () => losses++ }
  const machine = Object.assign(new RedisCoordinator({ redis: url, prefix: 'herdgate:', log }), { heard: 0 })
  machine.onPurge(async () => machine.heard++)
  await machine.connect()
  return machine
}

async function until(condition) {
  const deadline = AbortSignal.timeout(PATIENCE_MS)
  while (!(await condition())) await pause(10, undefined, { signal: deadline })
}

/** The copy that a real proxy shares for a page with usual headers and no body. */
async function sampleCopy(machine) {
  const origin = createServer((_, response) => {
    response.writeHead(200, {
      server: 'nginx',
      'content-type': 'text/html; charset=UTF-8',
      'cache-control': 'max-age=3600',
      link: '<https://shop.example/wp-json/>; rel="https://api.w.org/"',
      'surrogate-key': 'post-1234 term-12 products',
    })
    response.end()
  })
  await once(origin.listen(0, '127.0.0.1'), 'listening')
  const proxy = await startProxy({
    listen: '127.0.0.1:0',
    origin: `http://127.0.0.1:${origin.address().port}`,
    cluster: { redis: url },
    log: { level: 'silent' },
  })
  const headers = {
    'user-agent':
      'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
    accept: 'text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8',
  }
  await fetch(`${proxy.url}/product/blue-teapot/`, { headers })
  await proxy.close()
  origin.close()
  const [page] = await redis.keys('*:page:*')
  const key = (await redis.hkeys(page)).find((field) => field.startsWith('data:')).slice('data:'.length)
  return (await machine.claim({ key, address: page.split(':page:')[1], lockTimeout: 1000 }).turn).copy
}

/** Asks for a page as a flight does, and resolves with 'build' or 'copy'. */
async function visit(machine, path, bytes, whileBuilding) {
  const address = `shop.example/product/${path}/`
  const key = `https://${address}`
  const claim = machine.claim({ key, address, lockTimeout: PATIENCE_MS })
  const { kind } = await claim.turn
  if (kind !== 'build') return kind
  claim.start()
  await whileBuilding?.()
  claim.end({ kind: 'built', copy: { ...sample, id: randomUUID(), address, keys: [key], age: 0, bytes } })
  return kind
}

/** Resolves with how many of the steps said 'build'. */
async function repeat(count, step, atOnce = AT_ONCE) {
  let [next, builds] = [0, 0]
  const work = async () => {
    while (next < count) {
      const kinds = [await step(next++)].flat()
      builds += kinds.filter((kind) => kind === 'build').length
    }
  }
  await Promise.all(Array.from({ length: atOnce }, work))
  return builds
}

async function usage() {
  const info = await redis.info('everything')
  const sum = (pattern) =>
    [...info.matchAll(pattern)].reduce((total, [, number]) => total + Number(number), 0)
  return {
    ms: performance.now(),
    requests: sum(/cmdstat_(?:eval|evalsha|hmget|ping):calls=(\d+)/g),
    'Redis CPU µs': sum(/used_cpu_(?:sys|user):([\d.]+)/g) * 1e6,
    'bytes in': sum(/total_net_input_bytes:(\d+)/g),
    'bytes out': sum(/total_net_output_bytes:(\d+)/g),
    'bytes kept': sum(/used_memory:(\d+)/g) - sum(/mem_clients_normal:(\d+)/g),
  }
}

/** Adds a row of what Redis did for each of `count` units. The heartbeats of that time are part of it. */
async function measure(unit, count, work) {
  const before = await usage()
  const outcome = await work()
  const after = Object.entries(await usage())
  table[unit] = Object.fromEntries(
    after.map(([name, value]) => [name, rounded((value - before[name]) / count, 1)]),
  )
  console.log(`measured ${unit}`)
  return outcome
}

const machines = []
while (machines.length < options.machines) machines.push(await join())
const one = (n) => machines[n % machines.length]
const sample = await sampleCopy(one(0))
const large = Buffer.concat([sample.bytes, LARGE_BODY])
await until(() => machines.every((machine) => machine.machines.count === machines.length))

await measure('an idle second', IDLE_SECONDS, () => pause(IDLE_SECONDS * 1000))
const emptyBuilds = await measure('a build, empty body', options.pages, () =>
  repeat(options.pages, (n) => visit(one(n), `blue-teapot-${n}`, sample.bytes)),
)
const filled = (await redis.info('memory')).match(/used_memory_human:(\S+)/)[1]
await measure('a build, 50 KB', SAMPLE * 10, () =>
  repeat(SAMPLE * 10, (n) => visit(one(n), `large-${n}`, large)),
)
const readAll = (machine) => repeat(SAMPLE, (n) => visit(machine, `large-${n}`, large), 10)
const readBuilds = await measure('a read, 50 KB', SAMPLE, () => readAll(one(1)))
const herdOn = (n) =>
  Promise.all(machines.map((machine) => visit(machine, `herd-${n}`, large, () => pause(20))))
const herdBuilds = await measure('a herd on every machine, 50 KB', SAMPLE, () => repeat(SAMPLE, herdOn, 5))

const purges = MAX_LOGGED_PURGES - 1
const untilHeard = (count) => until(() => machines.every(({ heard }) => heard === count))
const purge = (n) => one(n).purge({ hard: false, addresses: [`shop.example/product/blue-teapot-${n}/`] })
await measure('a purge', purges, () => repeat(purges, purge, 10).then(() => untilHeard(purges)))
const lateBuilds = await measure('a read behind a full purge log', SAMPLE, () => readAll(one(1)))
machines.push(await measure('a machine joins a full purge log', 1, join))
await measure('the log is put back after FLUSHALL', 1, async () => {
  await redis.flushall('ASYNC')
  await purge(purges)
  await untilHeard(purges + 1)
  await until(async () => (await redis.hget('herdgate:v1:purges', 'count')) > MAX_PUT_BACK + 1)
})

console.log(`\n${options.machines} machines; ${options.pages} pages with empty bodies took ${filled}`)
console.table(table)
const met = printVerdicts({
  'each page was built once': emptyBuilds === options.pages && herdBuilds === SAMPLE,
  'no page that was in Redis was built again': readBuilds + lateBuilds === 0,
  [`no machine took Redis for dead (${losses} did)`]: losses === 0,
})
process.exit(met ? 0 : 1)

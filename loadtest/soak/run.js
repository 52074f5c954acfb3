// A long run of mixed traffic and purges through two workers with a disk store. In each minute the origin
// flaps and a worker is killed, and then all is calm. A wrong answer fails the run at any time, and an
// unserved visitor does in the calm. Memory, descriptors and timers are sampled in the calm, and the last
// quarter of the samples is compared with the second; the first is left for the store to fill.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { program } from 'commander'
import { startInFront } from '../servers/index.js'
import { printVerdicts, wholeNumber } from '../support/command-line.js'
import { startOrigin } from '../support/origin.js'
import { scratchDirectory } from '../support/processes.js'
import { median } from '../support/statistics.js'
import { openDescriptors, processTree, residentMB, sumOverTree } from '../support/usage.js'
import { createPurger } from './purger.js'
import { site, visitOnce } from './visitors.js'

const VISITORS = 32
const THINK_MS = 20
const CALM_SECONDS = 24
const MOST_EXAMPLES = 10
/** Flat means no more than 15% up, plus this much. */
const ALLOWANCE = { 'memory MB': 16, descriptors: 32, timers: 32 }

program
  .name('npm run soak --')
  .option('--minutes <n>', 'how long to run', wholeNumber, 20)
  .option('--workers <n>', 'with 1, nothing is killed', wholeNumber, 2)
  .parse()
const { minutes, workers } = program.opts()

const timersDirectory = scratchDirectory()
const origin = await startOrigin(site)
const server = await startInFront('herdgate', origin, {
  workers,
  memoryMB: 64,
  lockSeconds: 1,
  maxConcurrent: 16,
  herdgate: {
    admin: true,
    origin: { timeout: '2s' },
    cache: { directory: 'store' },
    nodeOptions: `--import ${new URL('timer-probe.js', import.meta.url)}`,
    env: { SOAK_TIMERS_DIRECTORY: timersDirectory },
  },
}).catch((error) => program.error(error.message))
const purger = createPurger(server)

const totals = { right: 0, left: 0, unserved: 0, 'unserved in calm': 0, wrong: 0, purges: 0, kills: 0 }
const samples = []
let calm = false
let running = true

function record({ outcome, detail }, beganInCalm) {
  const name = outcome === 'unserved' && beganInCalm && calm ? 'unserved in calm' : outcome
  totals[name]++
  if (name !== 'unserved' && detail && totals[name] <= MOST_EXAMPLES) console.log(`  ${name}: ${detail}`)
}

async function repeat(pauseMs, action) {
  while (running) {
    const beganInCalm = calm
    record(await action(), beganInCalm)
    await sleep(pauseMs)
  }
}

function sample() {
  const timersOf = ({ pid }) => Number(readFileSync(join(timersDirectory, String(pid)), 'utf8'))
  return {
    'memory MB': residentMB(server.pid),
    descriptors: openDescriptors(server.pid),
    timers: sumOverTree(server.pid, timersOf),
    processes: processTree(server.pid).length,
  }
}

/** Always the youngest, so that one worker lives through the whole run and a leak in it can show. */
function killWorker() {
  const { pid } = processTree(server.pid).at(-1)
  if (pid === server.pid) return
  process.kill(pid, 'SIGKILL')
  totals.kills++
}

async function oneMinute() {
  await sleep(4000)
  for (const faults of [
    ['error'],
    [],
    ['reset', 'truncate'],
    [],
    ['error', 'reset', 'truncate', 'hang'],
    [],
  ]) {
    await origin.behave({ faults })
    await sleep(2000)
  }
  killWorker()
  await sleep(20_000)
  calm = true
  for (let second = 0; second < CALM_SECONDS; second++) {
    await sleep(1000)
    samples.push(sample())
  }
  calm = false
}

function flatness([name, allowance]) {
  const quarter = samples.length / 4
  const [early, late] = [1, 3].map((n) =>
    median(samples.slice(n * quarter, (n + 1) * quarter).map((it) => it[name])),
  )
  return [`flat ${name}: ${early}, then ${late}`, early > 0 && late <= early * 1.15 + allowance]
}

const purge = () =>
  purger.purgeOnce().then(
    () => ({ outcome: 'purges' }),
    (error) => ({ outcome: 'unserved', detail: `purge: ${error.message}` }),
  )
const traffic = [
  repeat(500, purge),
  ...Array.from({ length: VISITORS }, () => repeat(THINK_MS, () => visitOnce(server, purger.purgedAt))),
]
for (let minute = 1; minute <= minutes && server.running; minute++) {
  await oneMinute()
  const figures = Object.entries({ ...totals, ...samples.at(-1) }).map(([name, value]) => `${name} ${value}`)
  console.log(`minute ${minute}: ${figures.join(', ')}`)
}
running = false
await Promise.all(traffic)

const met = printVerdicts({
  'the proxy is still running': server.running,
  'no wrong answer, and no request left hanging': totals.right > 0 && totals.wrong === 0,
  'every visitor and purge is served in the calm': totals.purges > 0 && totals['unserved in calm'] === 0,
  ...(workers > 1 && {
    'each killed worker is replaced':
      totals.kills === minutes && samples.every((it) => it.processes > workers),
  }),
  ...Object.fromEntries(Object.entries(ALLOWANCE).map(flatness)),
})
process.exit(met ? 0 : 1)

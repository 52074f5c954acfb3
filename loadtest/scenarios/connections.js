// Connections that hold on and ask for nothing. The memory cap is a limit on V8's heap, which ends the
// process if it is broken, and a bound on the peak of resident memory, which is checked afterwards.
import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { catalogue, rush, steady } from '../support/crowd.js'
import { SITE } from '../support/page.js'
import { latencyFigures } from '../support/statistics.js'
import { openDescriptors, peakResidentMB } from '../support/usage.js'
import { visit } from '../support/visit.js'

const MEMORY_CAP_MB = 384
const capped = { memoryMB: 64, herdgate: { nodeOptions: '--max-old-space-size=192' } }
const path = catalogue(1)(0)

/** Runs `work` while `count` connections are held: half silent, half sending a header a byte a second. */
async function whileHolding(server, count, work) {
  const sockets = []
  while (sockets.length < count) {
    // In batches, so that the listen queue does not overflow.
    const batch = Array.from({ length: 250 }, () => connect(server.port, '127.0.0.1').on('error', () => {}))
    sockets.push(...batch)
    await Promise.allSettled(batch.map((socket) => once(socket.resume(), 'connect')))
  }
  const slow = sockets.filter((_, index) => index % 2 === 0)
  for (const socket of slow) socket.write(`GET ${path} HTTP/1.1\r\nHost: ${SITE}\r\nX-Slow: `)
  let tick = 0
  const drip = setInterval(() => {
    for (let index = tick++ % 20; index < slow.length; index += 20) slow[index].write('z')
  }, 50)
  try {
    await sleep(1000)
    return { held: openDescriptors(server.pid), ...(await work()) }
  } finally {
    clearInterval(drip)
    for (const socket of sockets) socket.destroy()
  }
}

/** New visitors, one after another, timed to their answer or to their refusal. */
async function knock(server, requests) {
  const latencies = []
  let [errors, wrong] = [0, 0]
  for (let number = 0; number < requests; number++) {
    const startedAt = performance.now()
    const answer = await visit(server, path, { reset: true, timeoutMs: 2000 }).catch(() => undefined)
    latencies.push(performance.now() - startedAt)
    if (answer?.status !== 200) errors++
    else if (answer.page?.path !== path) wrong++
  }
  return { requests, errors, wrong, ...latencyFigures(latencies) }
}

const siege = (count, work) => async (server, origin) => {
  const before = openDescriptors(server.pid)
  const { held, ...figures } = await whileHolding(server, count, () => work(server))
  const counts = await origin.counts()
  await sleep(2000)
  const left = openDescriptors(server.pid) - before
  const afterwards = await rush(server, { clients: 50, path: catalogue(50) })
  const notes = { 'descriptors held': held, 'left open': left, 'peak MB': peakResidentMB(server.pid) }
  return { ...figures, ...counts, afterwards, notes }
}

const recovers = ({ afterwards, notes }) => ({
  [`stays under ${MEMORY_CAP_MB} MB`]: notes['peak MB'] < MEMORY_CAP_MB,
  'gives the descriptors back': notes['left open'] < 100,
  'serves stored and new pages afterwards': afterwards.errors === 0,
})

export const connectionScenarios = [
  {
    name: 'idle-connections',
    story: '200 requests a second beside 10000 idle and slow connections',
    servers: ['herdgate', 'nginx'],
    settings: capped,
    stored: 1,
    run: siege(10_000, (server) => steady(server, { rate: 200, seconds: 5, path })),
    expect: (figures) => ({
      'visitors are served, with a p99 under 250 ms': figures.errors === 0 && figures.p99 < 250,
      ...recovers(figures),
    }),
  },
  {
    name: 'no-descriptors',
    story: '1000 idle and slow connections to a server that may open 512 descriptors',
    servers: ['herdgate', 'nginx'],
    settings: { ...capped, maxDescriptors: 512 },
    stored: 1,
    run: siege(1000, (server) => knock(server, 5)),
    expect: (figures) => ({
      'visitors are served or refused within a second': figures.max < 1000,
      ...recovers(figures),
    }),
  },
]

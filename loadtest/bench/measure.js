// Runs one workload. All its servers are started and warmed up, then take turns, in an order that shifts
// each round, so that a noisy moment on the machine does not fall on one of them.
import { isInstalled, startInFront } from '../servers/index.js'
import { startRedis } from '../servers/redis.js'
import { makeCertificate } from '../support/certificate.js'
import { catalogue, fill } from '../support/crowd.js'
import { startOrigin } from '../support/origin.js'
import { median } from '../support/statistics.js'
import { visit } from '../support/visit.js'
import { divideCores } from './cores.js'
import { browserHeaders } from './generators.js'
import { metrics } from './workloads.js'

const WARM_UP_SECONDS = 2

/** The peers keep a copy for each Accept-Encoding. */
async function fillForBrowsers(server, pages) {
  const paths = Array.from({ length: pages }, (_, page) => catalogue(pages)(page)).values()
  const visitor = async () => {
    for (const path of paths) {
      const { status } = await visit(server, path, { headers: browserHeaders })
      if (status !== 200) throw new Error(`${path} got ${status} while filling the store`)
    }
  }
  await Promise.all(Array.from({ length: 25 }, visitor))
}

async function startMachines(name, origin, workload, cores) {
  const { machines: count = 1, settings, tls, stored } = workload
  const clustered = name === 'herdgate' && count > 1
  const shared = {
    ...settings,
    cpus: cores.server,
    tls: tls && makeCertificate(),
    herdgate: clustered
      ? { cluster: { redis: await startRedis({ cpus: cores.server }) } }
      : settings?.herdgate,
  }
  const machines = []
  while (machines.length < count) machines.push(await startInFront(name, origin, shared))
  if (stored && name !== 'floor') await (workload.origin?.gzip ? fillForBrowsers : fill)(machines[0], stored)
  return machines
}

/** The figures of the round that stands for the server, with every round's value of the metric. */
function summarise(rounds, metric) {
  const values = rounds.map((figures) => figures[metric])
  const value = metrics[metric].round === 'best' ? Math.min(...values) : median(values)
  return { ...rounds[values.indexOf(value)], rounds: values }
}

/** A server that fails a check drops out with the reason, and gets no figure. */
export async function measure(workload, { rounds, seconds }) {
  const cores = divideCores(workload.settings?.workers)
  const origin = await startOrigin(workload.origin, { cpus: cores.origin })
  const entrants = workload.servers.filter(isInstalled).map((name) => ({ name, rounds: [] }))
  const failures = {}
  const roundSeconds = seconds * (workload.timesLonger ?? 1)

  async function attempt(entrant, step) {
    if (entrant.name in failures) return
    await step().catch((error) => {
      failures[entrant.name] = error.message
    })
  }
  const play = (entrant, round, length) =>
    workload.round({ ...entrant, origin, round, seconds: length, cpus: cores.load })

  for (const entrant of entrants) {
    await attempt(entrant, async () => {
      entrant.machines = await startMachines(entrant.name, origin, workload, cores)
      await play(entrant, 'warm-up', Math.min(seconds, WARM_UP_SECONDS))
    })
  }
  for (let round = 0; round < rounds; round++) {
    for (const turn of entrants.keys()) {
      const entrant = entrants[(round + turn) % entrants.length]
      await attempt(entrant, async () => entrant.rounds.push(await play(entrant, round, roundSeconds)))
    }
  }

  const { name, story, metric } = workload
  const finishers = entrants.filter((entrant) => !(entrant.name in failures))
  const servers = Object.fromEntries(finishers.map((it) => [it.name, summarise(it.rounds, metric)]))
  for (const figures of Object.values(servers)) {
    figures.timesHerdgate = servers.herdgate && figures[metric] / servers.herdgate[metric]
  }
  return { name, story, metric, cores, servers, failures }
}

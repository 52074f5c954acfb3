// One timed round against one server. A round throws unless its answers were what the workload claims:
// a sample is checked byte for byte, the generator's totals must agree with that sample's status and size,
// and the origin's own count tells hits from fetches.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { ANONYMOUS, KB } from '../support/page.js'
import { percentile } from '../support/statistics.js'
import { cpuMicroseconds } from '../support/usage.js'
import { visit } from '../support/visit.js'
import { browserHeaders, burst, CONNECTIONS, wrk } from './generators.js'

const MOST_HEADER_BYTES = KB
/** Pages of one size compress to slightly different sizes, and a round ends with some answers half read. */
const SIZE_TOLERANCE = 0.02

async function sample(server, path, headers, { status = 200, visitor = ANONYMOUS, compressed = false }) {
  const answer = await visit(server, path, { headers })
  assert.equal(answer.status, status, `a sample got ${answer.status}, not ${status}`)
  if (status === 304) return answer
  assert(answer.page?.path === path && answer.page.visitor === visitor, 'a sample was not the page asked for')
  assert.equal(
    'content-encoding' in answer.headers,
    compressed,
    `a sample was ${compressed ? 'not ' : ''}compressed`,
  )
  return answer
}

function checkTotals({ requests, errors, bytes }, size) {
  assert(requests > 0 && errors === 0, `${errors} errors beside ${requests} answers`)
  const each = bytes / requests
  const plausible =
    each >= size * (1 - SIZE_TOLERANCE) && each <= size * (1 + SIZE_TOLERANCE) + MOST_HEADER_BYTES
  assert(plausible, `answers averaged ${Math.round(each)} bytes, for a body of ${size}`)
}

/**
 * Keeps one server busy for `seconds`. Of the options:
 * `fetches` is 'none' for hits, 'each' for passes, and 'stored' for misses, which never repeat a URL;
 * `conditional` sends the page's ETag; `expected` describes the answer.
 */
export function sustained({
  pages = 1,
  generator = wrk,
  fetches = 'none',
  conditional,
  expected = {},
  ...request
}) {
  return async ({ machines: [server], origin, round, seconds, cpus }) => {
    const prefix = fetches === 'stored' ? `/round-${round}/` : '/product/'
    const headers = { ...browserHeaders, ...request.headers }
    if (conditional) headers['If-None-Match'] = (await sample(server, `${prefix}0`, headers, {})).headers.etag
    const sampleHeaders = JSON.parse(JSON.stringify(headers).replaceAll('{visitor}', '1'))
    // Herdgate compresses a page just after it has stored it.
    if (expected.compressed && round === 'warm-up') await sleep(500)
    const { size } = await sample(server, `${prefix}0`, sampleHeaders, expected)

    await origin.resetCounts()
    const cpuBefore = cpuMicroseconds(server.pid)
    const path = prefix + (pages > 1 ? '{page}' : '0')
    const totals = await generator(server, { ...request, path, pages, headers, seconds, cpus })
    const cpu = cpuMicroseconds(server.pid) - cpuBefore

    checkTotals(totals, size)
    // Fetches that were under way when the generator stopped.
    if (fetches !== 'none') await sleep(200)
    const counted = (await origin.counts()).fetches
    const [due, slack] = fetches === 'none' ? [0, 0] : [totals.requests, CONNECTIONS]
    assert(Math.abs(counted - due) <= slack, `${counted} origin fetches for ${totals.requests} requests`)
    if (fetches === 'stored') {
      await sample(server, prefix + Math.max(0, totals.requests - 4 * CONNECTIONS), headers, expected)
      assert.equal((await origin.counts()).fetches, counted, 'a miss was not stored')
    }
    return {
      cpuUs: cpu / totals.requests,
      perSecond: totals.requests / totals.seconds,
      coreBusy: cpu / 1e6 / totals.seconds,
      p999Ms: totals.p999Ms,
      bodyBytes: size,
    }
  }
}

/** `clients`, divided among the machines, ask at once for a page that is new in this round. */
export function herd(clients) {
  return async ({ name, machines, origin, round, cpus }) => {
    const load = {
      path: `/${name}-sale-${round}`,
      headers: browserHeaders,
      clients: clients / machines.length,
      cpus,
    }
    await origin.resetCounts()
    const bursts = await Promise.all(machines.map((machine) => burst(machine, load)))
    const { fetches } = await origin.counts()

    const { size } = await sample(machines[0], load.path, browserHeaders, {})
    for (const totals of bursts) checkTotals(totals, size)
    assert(name === 'herdgate' ? fetches === 1 : fetches >= 1, `${fetches} origin fetches for one cold page`)
    const latencies = bursts.flatMap((totals) => totals.latencies)
    return { p99Ms: percentile(latencies, 99), p50Ms: percentile(latencies, 50), fetches }
  }
}

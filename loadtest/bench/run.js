// Herdgate beside nginx, Varnish and a do-nothing C server, on Linux. The server has one core and the load
// generator another. CPU is user plus system time over all of a server's processes and threads. Only
// ratios within one run mean anything: 2 beside a peer says that Herdgate took half as much.
import { spawnSync } from 'node:child_process'
import { arch, availableParallelism, cpus, release } from 'node:os'
import { program } from 'commander'
import { chooseByName, wholeNumber } from '../support/command-line.js'
import { cleanUp, findProgram } from '../support/processes.js'
import { rounded } from '../support/statistics.js'
import { measure } from './measure.js'
import { metrics, workloads } from './workloads.js'

const columns = {
  cpuUs: ['CPU µs', 1],
  perSecond: ['requests/s', 0],
  coreBusy: ['core busy', 2],
  p50Ms: ['p50 ms', 1],
  p99Ms: ['p99 ms', 1],
  p999Ms: ['p99.9 ms', 1],
  bodyBytes: ['body bytes', 0],
  fetches: ['origin fetches', 0],
  timesHerdgate: ['× Herdgate', 2],
}

function tableRow(figures) {
  const shown = Object.entries(columns).filter(([key]) => figures[key] !== undefined)
  return {
    ...Object.fromEntries(shown.map(([key, [title, digits]]) => [title, rounded(figures[key], digits)])),
    'range of rounds': [Math.min(...figures.rounds), Math.max(...figures.rounds)].map((it) => rounded(it, 1)),
  }
}

function versionOf(name, flag) {
  const { stdout, stderr } = spawnSync(findProgram(name) ?? name, [flag], { encoding: 'utf8' })
  return /\d+\.\d+\.\d+/.exec(`${stdout}${stderr}`)?.[0]
}

program
  .name('npm run bench --')
  .option('--rounds <n>', 'rounds for each server', wholeNumber, 5)
  .option('--seconds <n>', 'length of a round', wholeNumber, 3)
  .option('--json', 'results as JSON on standard output, and the tables on standard error')
const chosen = chooseByName(workloads)
const { rounds, seconds, json } = program.opts()
const report = json ? new console.Console(process.stderr) : console

const lacking = (programs) => programs.filter((name) => !findProgram(name)).join(', ')
if (lacking(['wrk', 'taskset']))
  program.error(`The benchmark needs Linux and ${lacking(['wrk', 'taskset'])}.`)
if (lacking(['nginx', 'varnishd', 'cc'])) report.log(`Not installed: ${lacking(['nginx', 'varnishd', 'cc'])}`)

const results = []
for (const workload of chosen) {
  const { label, round } = metrics[workload.metric]
  report.log(`\n${workload.name}: ${workload.story}; ${label}, ${round} of ${rounds}`)
  if (lacking(workload.needs ?? [])) {
    report.log(`  skipped: needs ${lacking(workload.needs)}`)
    continue
  }
  const result = await measure(workload, { rounds, seconds })
  cleanUp()
  results.push(result)
  report.table(Object.fromEntries(Object.entries(result.servers).map(([name, it]) => [name, tableRow(it)])))
  for (const [name, reason] of Object.entries(result.failures)) report.log(`  ${name} FAILED: ${reason}`)
}

if (json) {
  const machine = { cpu: cpus()[0]?.model, arch: arch(), cores: availableParallelism(), kernel: release() }
  const versions = {
    node: process.versions.node,
    nginx: versionOf('nginx', '-v'),
    varnish: versionOf('varnishd', '-V'),
  }
  console.log(JSON.stringify({ machine, versions, rounds, seconds, workloads: results }, null, 2))
}
process.exitCode = results.some(({ failures }) => Object.keys(failures).length > 0) ? 1 : 0

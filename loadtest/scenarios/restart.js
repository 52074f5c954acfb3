// The server is stopped and started again under load. Visitors who come while the port is closed are
// errors for every server; what differs is how much the origin must rebuild afterwards.
import { setTimeout as sleep } from 'node:timers/promises'
import { catalogue, rush, steady } from '../support/crowd.js'

const PAGES = 200

const restartBy = ({ name, signal, servers, mostRebuilt }) => ({
  name,
  story: `${signal} and a new start at 200 requests a second over ${PAGES} stored pages`,
  servers,
  origin: { renderMs: 100 },
  settings: { herdgate: { cache: { directory: 'store' } } },
  stored: PAGES,
  async run(server) {
    const restart = async () => {
      const stoppedAt = Date.now()
      await server.restart(signal)
      return Date.now() - stoppedAt
    }
    const [figures, downMs] = await Promise.all([
      steady(server, { rate: 200, seconds: 7, path: catalogue(PAGES) }),
      sleep(3000).then(restart),
    ])
    const afterwards = await rush(server, { clients: PAGES, path: catalogue(PAGES) })
    return { ...figures, afterwards, notes: { 'down ms': downMs } }
  },
  expect: ({ fetches, afterwards }) => ({
    [`at most ${mostRebuilt} pages are rebuilt`]: fetches <= mostRebuilt,
    'every page is served afterwards': afterwards.errors === 0,
  }),
})

export const restartScenarios = [
  restartBy({
    name: 'restart',
    signal: 'SIGTERM',
    servers: ['herdgate', 'nginx', 'varnish'],
    mostRebuilt: 0,
  }),
  restartBy({ name: 'crash', signal: 'SIGKILL', servers: ['herdgate', 'nginx'], mostRebuilt: PAGES / 4 }),
]

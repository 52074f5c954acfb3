// A product catalogue behind a 2 s query, with 500 callers at once.
// Run it with `node examples/catalogue.js`. With REDIS_URL set, several copies share one query.
import { setTimeout as pause } from 'node:timers/promises'
import { createCache } from 'herdgate'

const CALLERS = 500
let queries = 0

async function queryCatalogue() {
  queries++
  await pause(2000)
  return [
    { name: 'Teapot', price: 24 },
    { name: 'Kettle', price: 39 },
  ]
}

const cache = createCache({ redis: process.env.REDIS_URL })
const catalogue = () => cache.get('catalogue', queryCatalogue, { softTtl: '60s', hardTtl: '300s' })

async function crowd(title, call) {
  const [before, start] = [queries, performance.now()]
  await Promise.all(Array.from({ length: CALLERS }, call))
  const waited = Math.round(performance.now() - start)
  // Gives a refresh behind the callers the time to start.
  await pause(100)
  const ran = queries - before
  console.log(
    `${title.padEnd(10)} ${CALLERS} callers waited ${waited} ms, for ${ran} ${ran === 1 ? 'query' : 'queries'}`,
  )
}

await crowd('No cache:', queryCatalogue)
await crowd('Cold:', catalogue)
await crowd('Fresh:', catalogue)
// A price has changed. This makes the value stale now, as softTtl would in a minute.
await cache.delete('catalogue', { soft: true })
await crowd('Stale:', catalogue)
await cache.close()

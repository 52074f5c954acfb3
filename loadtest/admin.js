// `node loadtest/admin.js [pages]`: fills a proxy from a sitemap, then times the admin listener.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { request } from 'undici'
import { startProxy } from '../dist/index.js'

const PAGES = Number(process.argv[2] ?? 100_000)
const ROUNDS = 21
const ANY_PORT = '127.0.0.1:0'

const entries = Array.from(
  { length: PAGES },
  (_, n) => `<url><loc>http://shop.test/product/${n}/</loc></url>`,
)
const origin = createServer(({ url }, response) => {
  response.setHeader('cache-control', 'max-age=3600')
  response.end(url === '/sitemap.xml' ? `<urlset>${entries.join('')}</urlset>` : 'tea')
})
await once(origin.listen(0, '127.0.0.1'), 'listening')
const proxy = await startProxy({
  listen: ANY_PORT,
  origin: `http://127.0.0.1:${origin.address().port}`,
  cache: { maxMemory: '2GB' },
  admin: { listen: ANY_PORT },
  log: { level: 'error' },
})

async function timed(path, body) {
  const startedAt = performance.now()
  const response = await fetch(proxy.adminUrl + path, body && { method: 'POST', body: JSON.stringify(body) })
  const text = await response.text()
  if (!response.ok) throw new Error(`${path}: ${text}`)
  return { ms: Number((performance.now() - startedAt).toFixed(1)), lastLine: text.trim().split('\n').at(-1) }
}

const job = { sitemap: 'http://shop.test/sitemap.xml', concurrency: 32 }
console.log('warm, cold', await timed('/api/warm', job))
console.log('warm, fresh', await timed('/api/warm', job))
console.log('pages stored', (await proxy.status()).store.pages)

// Some pages get visitors, so that there is something to rank.
for (let n = 0; n < Math.min(PAGES, 2000); n++)
  await (await request(`${proxy.url}/product/${n}/`, { headers: { host: 'shop.test' } })).body.dump()

for (const path of ['/api/status', '/metrics', '/api/pages', '/api/insights']) {
  const times = []
  for (let round = 0; round < ROUNDS; round++) times.push((await timed(path)).ms)
  times.sort((a, b) => a - b)
  console.log(path, { medianMs: times[ROUNDS >> 1], maxMs: times.at(-1) })
}
console.log('purge all', await timed('/api/purge', { all: true, hard: true }))
await proxy.close()
origin.close()

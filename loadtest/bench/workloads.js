// What is measured. Pages say no-transform unless compression is the subject, so that every server sends
// the same bytes. Varnish has no TLS, and the floor can only repeat one answer.
import { KB, LOGIN_COOKIE } from '../support/page.js'
import { browsers, http2, newVisitors } from './generators.js'
import { herd, sustained } from './rounds.js'

const CACHES = ['herdgate', 'nginx', 'varnish']
const CACHES_AND_FLOOR = [...CACHES, 'floor']
const WITH_NGINX = ['herdgate', 'nginx']
/** As many as fit in 1 GB with each server's own overhead. */
const FULL_STORE_PAGES = 48_000

/** Twenty times what Herdgate is given memory for. */
const DISK_PAGES = 20_000
const LARGE_DISK_PAGES = 1500
const ON_DISK = {
  memoryMB: 512,
  herdgate: { cache: { maxMemory: '8MB', directory: 'store', maxDisk: '512MB' } },
}

const pagesOf = (kilobytes) => ({
  bytes: kilobytes * KB,
  cacheControl: 'public, max-age=86400, no-transform',
})

/** For all three, less is better. */
export const metrics = {
  cpuUs: { label: 'server CPU per request', unit: 'µs', round: 'median' },
  p999Ms: { label: 'p99.9 latency', unit: 'ms', round: 'median' },
  p99Ms: { label: 'p99 latency', unit: 'ms', round: 'best' },
}

const hits = (kilobytes, workload) => ({
  name: `hit-${kilobytes}k`,
  story: `Hits of ${kilobytes} KB`,
  servers: CACHES_AND_FLOOR,
  metric: 'cpuUs',
  origin: pagesOf(kilobytes),
  stored: 1,
  round: sustained({}),
  ...workload,
})

const coldHerd = (clients, workload) => ({
  name: `herd-${clients}`,
  story: `${clients} clients on a cold 200 ms page`,
  servers: CACHES,
  metric: 'p99Ms',
  origin: { ...pagesOf(8), renderMs: 200 },
  round: herd(clients),
  needs: ['h2load'],
  ...workload,
})

export const workloads = [
  hits(1),
  hits(16),
  hits(100, { settings: { largePages: true } }),
  hits(8, {
    name: 'many-pages',
    story: '3000 pages of 8 KB, analytics cookies',
    stored: 3000,
    round: sustained({
      pages: 3000,
      headers: {
        Cookie: '_ga=GA1.1.{visitor}.1700000000; _gid=GA1.1.{visitor}.17; _fbp=fb.1.1700000000.{visitor}',
      },
    }),
  }),
  hits(1, {
    name: 'varied-heads',
    story: 'Hits of 1 KB, no two heads alike',
    // As from a CDN, whose connections carry many visitors: the lane cannot reuse its reading of the last head.
    round: sustained({ headers: { Referer: 'https://search.test/?q={visitor}' } }),
  }),
  hits(1, {
    name: 'sites',
    story: 'Hits of 1 KB on one of 500 sites, no two heads alike',
    servers: ['herdgate', '500-sites'],
    round: sustained({ headers: { Referer: 'https://search.test/?q={visitor}' } }),
  }),
  hits(100, {
    name: 'compressed',
    story: 'Compressed hits of 100 KB',
    servers: CACHES,
    // The peers store the origin's gzip copy, so that none of them compresses for a hit.
    origin: { bytes: 100 * KB, gzip: true },
    round: sustained({ expected: { compressed: true } }),
  }),
  hits(16, {
    name: 'not-modified',
    story: '304 Not Modified',
    servers: CACHES,
    round: sustained({ conditional: true, expected: { status: 304 } }),
  }),
  hits(16, {
    name: 'tls',
    story: 'Hits of 16 KB over TLS 1.3',
    servers: WITH_NGINX,
    tls: true,
    needs: ['openssl'],
  }),
  hits(16, {
    name: 'http2',
    story: 'Hits of 16 KB over HTTP/2',
    servers: WITH_NGINX,
    tls: true,
    needs: ['openssl', 'h2load'],
    round: sustained({ generator: http2 }),
  }),
  hits(16, {
    name: 'browsers',
    story: '30 pages of 16 KB over HTTP/2, 32 connections of 6 streams',
    servers: WITH_NGINX,
    tls: true,
    needs: ['openssl', 'h2load'],
    stored: 30,
    round: sustained({ generator: browsers, pages: 30 }),
  }),
  hits(16, {
    name: 'new-visitors',
    story: 'A handshake, a page and 30 files over HTTP/2',
    servers: WITH_NGINX,
    tls: true,
    needs: ['openssl', 'h2load'],
    stored: 31,
    round: sustained({ generator: newVisitors, pages: 31 }),
  }),
  hits(16, {
    name: 'access-log',
    story: 'Hits of 16 KB with the access log on',
    servers: WITH_NGINX,
    settings: { accessLog: true },
  }),
  hits(8, {
    name: 'new-connections',
    story: 'Hits of 8 KB, a connection for each',
    settings: { closesConnections: true },
    round: sustained({ version: '1.0', headers: { 'X-Forwarded-For': '203.0.113.7', Connection: 'close' } }),
  }),
  hits(1, {
    name: 'two-workers',
    story: 'Hits of 1 KB, two workers',
    servers: CACHES,
    settings: { workers: 2 },
  }),
  hits(8, {
    name: 'pass',
    story: 'Pass-through of 8 KB, logged in',
    servers: CACHES,
    round: sustained({
      fetches: 'each',
      headers: { Cookie: `${LOGIN_COOKIE}=ann` },
      expected: { visitor: 'ann' },
    }),
  }),
  hits(8, {
    name: 'misses',
    story: 'Storing misses of 8 KB',
    servers: CACHES,
    round: sustained({ fetches: 'stored', pages: 1e9 }),
  }),
  hits(8, {
    name: 'disk',
    story: `Hits of 8 KB from disk, ${DISK_PAGES} pages in turn`,
    servers: WITH_NGINX,
    settings: ON_DISK,
    stored: DISK_PAGES,
    round: sustained({ pages: DISK_PAGES }),
  }),
  hits(100, {
    name: 'disk-compressed',
    story: `Compressed hits of 100 KB from disk, ${LARGE_DISK_PAGES} pages in turn`,
    servers: WITH_NGINX,
    // From an instant origin, pages would come too fast to be compressed on their way to the disk.
    origin: { bytes: 100 * KB, gzip: true, renderMs: 150 },
    settings: ON_DISK,
    stored: LARGE_DISK_PAGES,
    round: sustained({ pages: LARGE_DISK_PAGES, expected: { compressed: true } }),
  }),
  hits(16, {
    name: 'full-store',
    story: `Hits over a 1 GB store of ${FULL_STORE_PAGES} pages`,
    slow: true,
    servers: CACHES,
    metric: 'p999Ms',
    // In a short round the slowest 0.1% are just the first requests, which wait to be accepted.
    timesLonger: 5,
    settings: { memoryMB: 1024 },
    stored: FULL_STORE_PAGES,
    round: sustained({ pages: FULL_STORE_PAGES }),
  }),
  coldHerd(500),
  coldHerd(5000),
  coldHerd(600, {
    name: 'three-machines',
    story: '600 clients on a cold page, three machines',
    machines: 3,
    needs: ['h2load', 'redis-server'],
  }),
]

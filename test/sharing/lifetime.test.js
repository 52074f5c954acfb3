import t from 'tap'
import { parseConfig } from '../../dist/config/load.js'
import { rulesFor } from '../../dist/config/presets.js'
import { judgeResponse } from '../../dist/policy/lifetime.js'
import { classifyUrl } from '../../dist/policy/request.js'

const NOW = Date.UTC(2027, 0, 1)
const date = (seconds) => new Date(NOW + seconds * 1000).toUTCString()

/** A refusal's reason, or "source fresh stale onError whenDown" in seconds. */
function judge(settings, headers, status = 200) {
  const rules = rulesFor(parseConfig({ origin: 'http://127.0.0.1:1', ...settings }))
  const fields = typeof headers === 'string' ? ['Cache-Control', headers] : Object.entries(headers).flat()
  const { kind, reason, lifetime } = judgeResponse(classifyUrl(rules, 'http://shop.test/p'), {
    status,
    headers: fields,
    receivedAt: NOW,
    delay: 0,
  })
  if (kind !== 'share') return kind === 'validate' ? `validate ${reason}` : reason
  const { source, fresh, staleWhileRevalidate, staleIfError, staleIfDown } = lifetime
  return [source, ...[fresh, staleWhileRevalidate, staleIfError, staleIfDown].map((ms) => ms / 1000)].join(
    ' ',
  )
}

function table(name, settings, rows) {
  t.test(name, async (t) => {
    for (const [headers, expected, status] of rows)
      t.equal(judge(settings, headers, status), expected, JSON.stringify([headers, status]))
  })
}

const cc = 'cache-control'

table("with no route or preset, the origin's headers decide", {}, [
  [{}, 'no-lifetime'],
  ['public', 'no-lifetime'],
  ['max-age=60', 'declared 60 0 0 3600'],
  ['MAX-AGE="60", foo="max-age=1, private"', 'declared 60 0 0 3600'],
  ['max-age=60, s-maxage=5', 'declared 5 0 0 0'],
  ['s-maxage=5, stale-while-revalidate=7, stale-if-error=9', 'declared 5 7 9 9'],
  ['max-age=5, stale-while-revalidate=7, must-revalidate', 'declared 5 0 0 0'],
  ['max-age=5, stale-if-error=0', 'declared 5 0 0 0'],
  ['max-age=0, stale-while-revalidate=60', 'expired'],
  ['max-age=-1', 'expired'],
  ['max-age=60, private', 'private'],
  ['max-age=60; private', 'private'],
  ['max-age=60 private', 'private'],
  ['max-age=60, private="x", private', 'private'],
  ['max-age=60, no-store', 'no-store'],
  ['max-age=60, no-cache', 'no-cache'],
  [{ [cc]: 'no-cache', etag: '"a"' }, 'validate no-cache'],
  [{ [cc]: 'max-age=60, no-cache="set-cookie"', 'set-cookie': 'a=1' }, 'set-cookie'],
  [{ [cc]: 'max-age=60', vary: 'a, *' }, 'vary-star'],
  [{ [cc]: 'max-age=60', 'content-type': 'text/event-stream' }, 'event-stream'],
  [{ [cc]: 'max-age=60', age: '50' }, 'declared 10 0 0 3600'],
  [{ [cc]: 'max-age=60', age: '60' }, 'expired'],
  [{ [cc]: 'max-age=60', date: date(-20) }, 'declared 40 0 0 3600'],
  [{ [cc]: 'max-age=1', date: date(-1) }, 'declared 1 0 0 3600'],
  [{ expires: date(130), date: date(100) }, 'declared 30 0 0 3600'],
  [{ expires: '3600' }, 'expired'],
  [{ expires: 'Friday, 01-Jan-27 00:01:00 GMT' }, 'declared 60 0 0 3600'],
  [{ expires: 'Fri Jan  1 00:01:00 2027' }, 'declared 60 0 0 3600'],
  [{ expires: date(60), pragma: 'no-cache' }, 'no-cache'],
  [{ 'last-modified': date(-100) }, 'heuristic 10 0 0 3600'],
  [{ 'last-modified': date(-1e7) }, 'heuristic 60 0 0 3600'],
  [{ 'last-modified': date(-100) }, 'status', 302],
  [{ [cc]: 'no-store', 'cdn-cache-control': 'max-age=9' }, 'declared 9 0 0 3600'],
  [{ [cc]: 'max-age=9', 'cdn-cache-control': 'private' }, 'private'],
  [{ [cc]: 'no-store', 'cdn-cache-control': 'max-age="9"' }, 'no-store'],
  [{ [cc]: 'max-age=0', 'surrogate-control': 'max-age=9' }, 'declared 9 0 0 3600'],
  [{ [cc]: 'private', 'surrogate-control': 'max-age=9' }, 'private'],
  [{ 'surrogate-control': 'max-age=9;other' }, 'no-lifetime'],
  [{ [cc]: 'max-age=60', 'x-accel-expires': '0' }, 'expired'],
  [{ 'x-accel-expires': `@${NOW / 1000 + 8}` }, 'declared 8 0 0 3600'],
  ['max-age=9, stale-while-revalidate=9', 'declared 9 0 0 0', 503],
  ['max-age=9', 'status', 206],
])

table("a route's ttl", { routes: [{ path: '/p', ttl: '30s', staleWhileRevalidate: '2m' }] }, [
  [{}, 'route-ttl 30 120 0 3600'],
  [{ [cc]: 'max-age=600', age: '590' }, 'route-ttl 30 120 0 3600'],
  [{ location: '/q' }, 'route-ttl 30 120 0 3600', 301],
  [{ location: 'http://shop.test/p?utm_source=a' }, 'self-redirect', 301],
  [{ location: 'https://shop.test/p' }, 'route-ttl 30 120 0 3600', 308],
  [{ location: '/q' }, 'status', 302],
  [{}, 'status', 404],
  ['max-age=5', 'declared 5 120 0 3600', 404],
  ['max-age=0', 'expired'],
  [{ expires: 'Thu, 19 Nov 1981 08:52:00 GMT' }, 'expired'],
  ['private', 'private'],
  ['no-cache', 'no-cache'],
])

table('a route that overrides', { routes: [{ path: '/p', ttl: '30s', override: true }] }, [
  ['private, no-store, max-age=0', 'route-ttl 30 0 0 3600'],
  [{ 'set-cookie': 'a=1' }, 'set-cookie'],
  ['no-store', 'no-store', 500],
])

table(
  'a route that is never stale',
  { preset: 'wordpress', routes: [{ path: '/p', ttl: '2s', staleWhileRevalidate: '0s' }] },
  [['max-age=9, stale-if-error=60, stale-while-revalidate=60', 'route-ttl 2 0 0 0']],
)

table('the preset', { preset: 'wordpress' }, [
  [{}, 'preset 60 600 21600 21600'],
  ['max-age=5', 'declared 5 0 0 3600'],
  ['no-cache, must-revalidate, max-age=0', 'no-cache'],
  ['no-cache, must-revalidate, max-age=0, no-store, private', 'preset 2 0 0 0', 404],
  [{ 'set-cookie': 'a=1' }, 'set-cookie', 404],
  [{}, 'status', 403],
])

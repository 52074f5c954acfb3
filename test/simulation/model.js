// What the simulated site is like, and what no visitor may ever see.
import assert from 'node:assert/strict'

export const LIMITS = { maxConcurrent: 4, lockTimeout: 1000, purgeGrace: 1500, maxPageSize: 102_400 }
const HOUR = 3_600_000

/** For each path: its headers, and for how many milliseconds it may be fresh, stale, and a fallback. */
export const PAGES = {
  '/plain': { headers: ['Cache-Control', 'max-age=2'], fresh: 2000, stale: 0, fallback: HOUR },
  '/lingering': {
    headers: [
      'Cache-Control',
      'max-age=2, stale-while-revalidate=3, stale-if-error=9',
      'Surrogate-Key',
      'sale',
    ],
    fresh: 2000,
    stale: 3000,
    fallback: 9000,
  },
  '/validated': {
    headers: ['Cache-Control', 'max-age=1, must-revalidate', 'ETag', '"same"'],
    fresh: 1000,
    stale: 0,
    fallback: 0,
  },
  '/varies': {
    headers: [
      'Cache-Control',
      'max-age=3, stale-while-revalidate=1',
      'Vary',
      'X-Lang',
      'Surrogate-Key',
      'sale',
    ],
    fresh: 3000,
    stale: 1000,
    fallback: HOUR,
  },
  '/large': { headers: ['Cache-Control', 'max-age=2'], fresh: 2000, stale: 0, fallback: HOUR, size: 200_000 },
  '/personal': { headers: ['Cache-Control', 'private, max-age=9'], personal: true },
  '/confirmed': { headers: ['Cache-Control', 'no-cache', 'ETag', '"same"'], personal: true },
  '/supplied': { headers: [], stale: 0, fallback: 0 },
}

export function settings(suppliedTtl) {
  const { maxConcurrent, lockTimeout, purgeGrace, maxPageSize } = LIMITS
  return {
    origin: {
      url: 'http://127.0.0.1:1',
      timeout: '6s',
      lockTimeout: `${lockTimeout}ms`,
      maxConcurrent,
      maxQueue: 12,
    },
    cache: { maxMemory: '400KB', maxPageSize: `${maxPageSize}B`, purgeGrace: `${purgeGrace}ms` },
    routes: [{ path: '/supplied', ttl: `${suppliedTtl}ms`, staleWhileRevalidate: '0s' }],
    cookies: { vary: 'currency' },
  }
}

export const bodyOf = (fetch) => `${fetch.id}:`.padEnd(PAGES[fetch.path].size ?? 40, '.')

/** `visit.purges` are those acknowledged before it came, and `fetch` is where its answer's head is from. */
export function checkAnswer(visit, fetch, { note }) {
  const page = PAGES[visit.path]
  assert.equal(fetch.path, visit.path)
  if (fetch.personal || visit.session) assert.equal(fetch.who, visit.who, "another visitor's page")
  if (fetch.who === visit.who && note.outcome !== 'hit' && note.outcome !== 'stale') return
  assert.equal(fetch.currency, visit.currency, 'another variant')
  if (visit.path === '/varies') assert.equal(fetch.lang, visit.lang, 'another variant')
  assert.ok(!fetch.sawTracking, 'a shared page saw a tracking cookie')

  const arriving = fetch.endedAt === undefined || fetch.endedAt >= visit.at
  const window = {
    hit: 0,
    stale: note.detail === 'stale-if-error' ? Math.max(page.stale, page.fallback) : page.stale,
  }[note.outcome]
  const fresh = page.fresh ?? visit.suppliedTtl()
  if (!arriving)
    assert.ok(
      visit.at < fetch.headAt + fresh + (window ?? page.stale),
      `a page past its window: ${JSON.stringify({ note, at: visit.at, headAt: fetch.headAt, fresh })}`,
    )

  for (const purge of visit.purges) {
    if (purge.step < fetch.step) continue
    assert.ok(!purge.hard, 'a page after a hard purge')
    assert.ok(
      note.outcome === 'stale' && visit.at < purge.at + LIMITS.purgeGrace,
      'a purged page after its grace',
    )
  }
}

/** `unsettledSince` is the last step at which the page was purged, answered or found too large: each frees its lock. */
export function checkFetch(fetch, running, unsettledSince, now) {
  const working = running.filter((other) => other.headAt === undefined)
  assert.ok(working.length < LIMITS.maxConcurrent, 'over the cap')
  if (!fetch.shared || fetch.path === '/varies' || fetch.path === '/confirmed') return
  const rivals = working.filter(
    (other) =>
      other.shared &&
      other.path === fetch.path &&
      other.currency === fetch.currency &&
      other.step > unsettledSince,
  )
  assert.ok(rivals.length < 3, 'more than three fetches of one page')
  for (const rival of rivals)
    assert.ok(now - rival.at >= LIMITS.lockTimeout, 'a second fetch before lockTimeout')
}

// Steady traffic on pages whose lifetime runs out. A visitor "waited" if the page that they got was
// finished after they asked for it.
import { catalogue, rush, steady } from '../support/crowd.js'

/** The same lifetime for every server: in the origin's headers, and as Herdgate's route. */
function pagesThatLive({ ttl, stale, renderMs, cache }) {
  return {
    origin: { renderMs, cacheControl: `max-age=${ttl}${stale ? `, stale-while-revalidate=${stale}` : ''}` },
    settings: {
      neverStale: stale === 0,
      herdgate: { cache, routes: [{ path: '/**', ttl: `${ttl}s`, staleWhileRevalidate: `${stale}s` }] },
    },
  }
}

const acrossOneExpiry = ({ name, rate, renderMs }) => ({
  name,
  story: `${rate} requests a second across the expiry of a ${renderMs} ms page`,
  // Without early refresh and jitter, so that the page really expires, and exactly once.
  ...pagesThatLive({ ttl: 4, stale: 60, renderMs, cache: { earlyRefresh: 0, jitter: 0 } }),
  stored: 1,
  run: (server) => steady(server, { rate, seconds: 7, path: catalogue(1) }),
  expect: ({ fetches, errors, waited }) => ({
    'one fetch': fetches === 1,
    'nobody waited': waited === 0,
    'no errors': errors === 0,
  }),
})

const JITTERED_PAGES = 5000

export const expiryScenarios = [
  acrossOneExpiry({ name: 'expiry', rate: 400, renderMs: 200 }),
  acrossOneExpiry({ name: 'slow-rebuild', rate: 200, renderMs: 2000 }),
  {
    name: 'never-stale',
    story: '200 requests a second on a 300 ms page that lives 3 s and may not be stale',
    ...pagesThatLive({ ttl: 3, stale: 0, renderMs: 300 }),
    stored: 1,
    run: (server) => steady(server, { rate: 200, seconds: 7, path: catalogue(1) }),
    expect: ({ waited, oldestMs, peak, errors }) => ({
      'nobody waited': waited === 0,
      'no page older than its lifetime': oldestMs <= 3000,
      'one fetch at a time': peak === 1,
      'no errors': errors === 0,
    }),
  },
  {
    name: 'jitter',
    story: `${JITTERED_PAGES} pages stored together with a lifetime of 1000 s`,
    servers: ['herdgate'],
    ...pagesThatLive({ ttl: 1000, stale: 60 }),
    stored: JITTERED_PAGES,
    async run(server) {
      const pagesByLifetime = new Map()
      const figures = await rush(server, {
        clients: 50,
        requests: JITTERED_PAGES,
        path: catalogue(JITTERED_PAGES),
        onAnswer(headers) {
          const lifetime =
            Number(/ttl=(\d+)/.exec(headers.get('cache-status'))?.[1]) + Number(headers.get('age'))
          pagesByLifetime.set(lifetime, (pagesByLifetime.get(lifetime) ?? 0) + 1)
        },
      })
      const notes = {
        'most in one second': Math.max(...pagesByLifetime.values()),
        'longest life s': Math.max(...pagesByLifetime.keys()),
      }
      return { ...figures, notes }
    },
    expect: ({ notes, errors }) => ({
      'under 5% expire in any one second': notes['most in one second'] < JITTERED_PAGES / 20,
      'no lifetime is lengthened': notes['longest life s'] <= 1000,
      'no errors': errors === 0,
    }),
  },
]

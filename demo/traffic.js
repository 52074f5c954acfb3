// Visitors for the demo. Most are served from the store. The few who are not cost the shop nearly all of
// its time, and the dashboard says who they are and why.
import { randomInt, randomUUID } from 'node:crypto'
import { request } from 'undici'
import { teas } from './shop.js'

const TICK_MS = 50
const product = () => `/product/${teas[randomInt(teas.length)]}/`

const visitors = [
  { perSecond: 60, visit: () => ({ path: '/sale/' }) },
  { perSecond: 30, visit: () => ({ path: '/', cookie: `_ga=GA1.1.${randomInt(1e9)}` }) },
  { perSecond: 40, visit: () => ({ path: product() }) },
  // Tracking parameters are ignored, so these share the sale's one copy.
  { perSecond: 20, visit: () => ({ path: `/sale/?utm_source=newsletter&fbclid=${randomUUID()}` }) },
  // The costly page that cannot be cached.
  { perSecond: 1.5, visit: () => ({ path: '/recommended/' }) },
  // A cookie and a parameter that Herdgate does not know to be harmless.
  { perSecond: 3, visit: () => ({ path: product(), cookie: 'popup_seen=1' }) },
  { perSecond: 1, visit: () => ({ path: `${product()}?partner_click=${randomUUID()}` }) },
  { perSecond: 1, visit: () => ({ path: '/cart/', cookie: `wp_woocommerce_session_demo=${randomUUID()}` }) },
]

async function send(url, { path, cookie }) {
  const { body } = await request(url + path, { headers: { cookie, 'accept-encoding': 'gzip, br' } })
  await body.dump()
}

/** Sends visitors to `url` for `minutes`, in a slow swell. Gives a function that stops them. */
export function startTraffic(url, minutes) {
  const endsAt = Date.now() + minutes * 60_000
  const stop = () => clearInterval(timer)
  const timer = setInterval(() => {
    if (Date.now() > endsAt) return stop()
    const swell = 1 + 0.4 * Math.sin(Date.now() / 10_000)
    for (const { perSecond, visit } of visitors) {
      const arrivals = Math.floor((perSecond * swell * TICK_MS) / 1000 + Math.random())
      // A visitor who is turned away just leaves.
      for (let sent = 0; sent < arrivals; sent++) send(url, visit()).catch(() => {})
    }
  }, TICK_MS)
  return stop
}

// Many different cold pages, which coalescing cannot help with: only the cap protects the origin.
import { setTimeout as sleep } from 'node:timers/promises'
import { catalogue, rush } from '../support/crowd.js'
import { LOGIN_COOKIE } from '../support/page.js'
import { visit } from '../support/visit.js'

async function timeCheckout(server) {
  const startedAt = Date.now()
  const { page } = await visit(server, '/checkout/', { headers: { cookie: `${LOGIN_COOKIE}=buyer` } })
  return page?.visitor === 'buyer' ? Date.now() - startedAt : 'failed'
}

const oneFetchEach = (pages, cap, { fetches, peak, errors }) => ({
  'one fetch for each page': fetches === pages,
  [`never more than ${cap} at the origin`]: peak <= cap,
  'no errors': errors === 0,
})

export const queueScenarios = [
  {
    name: 'cap',
    story: '200 cold 200 ms pages under a cap of 8, and a checkout behind them',
    origin: { renderMs: 200 },
    settings: { maxConcurrent: 8 },
    async run(server) {
      const [figures, checkoutMs] = await Promise.all([
        rush(server, { clients: 200, path: catalogue(200) }),
        sleep(500).then(() => timeCheckout(server)),
      ])
      return { ...figures, notes: { 'checkout ms': checkoutMs } }
    },
    expect: (figures) => ({
      ...oneFetchEach(201, 8, figures),
      'the checkout overtakes the queue': figures.notes['checkout ms'] < 1000,
    }),
  },
  {
    name: 'cold-catalogue',
    story: "500 clients through 5000 cold 50 ms pages, under each server's default cap",
    origin: { renderMs: 50 },
    run: (server) => rush(server, { clients: 500, requests: 5000, path: catalogue(5000) }),
    expect: (figures) => oneFetchEach(5000, 64, figures),
  },
]

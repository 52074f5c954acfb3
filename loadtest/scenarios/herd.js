// Many visitors at once on a page that nobody has built.
import { rush } from '../support/crowd.js'

const coldPage = (name, clients) => ({
  name,
  story: `${clients} clients at once on a cold 200 ms page`,
  origin: { renderMs: 200 },
  run: (server) => rush(server, { clients, path: '/sale' }),
  expect: ({ fetches, errors }) => ({ 'one fetch': fetches === 1, 'no errors': errors === 0 }),
})

export const herdScenarios = [
  coldPage('cold-herd', 300),
  coldPage('big-herd', 5000),
  {
    name: 'outlasted-lock',
    story: '200 clients on a 30 s rebuild under a 10 s lock',
    origin: { renderMs: 30_000 },
    settings: { lockSeconds: 10 },
    sideBySide: true,
    run: (server) => rush(server, { clients: 200, path: '/report' }),
    expect: ({ peak, errors, max }) => ({
      'at most three fetches in parallel': peak <= 3,
      'the first answer serves everyone': max < 35_000,
      'no errors': errors === 0,
    }),
  },
]

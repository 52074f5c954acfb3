// An origin that answers 500, as WordPress does without its database. The origin's counts cover only the
// second of traffic during the failure.
import { setTimeout as sleep } from 'node:timers/promises'
import { catalogue, steady } from '../support/crowd.js'
import { visit } from '../support/visit.js'

const RECOVERY_LIMIT_MS = 15_000
const path = catalogue(1)(0)

async function oneSecondOfTraffic(server, origin) {
  const figures = await steady(server, { rate: 100, seconds: 1, path })
  return { ...figures, ...(await origin.counts()) }
}

/** Repairs the origin and gives the milliseconds until a visitor gets a newly built page. */
async function timeRecovery(server, origin) {
  await origin.behave({ faults: [] })
  const repairedAt = Date.now()
  while (Date.now() - repairedAt < RECOVERY_LIMIT_MS) {
    const { page } = await visit(server, path)
    if (page?.startedAt >= repairedAt) return Date.now() - repairedAt
    await sleep(50)
  }
  return Number.POSITIVE_INFINITY
}

const backsOffAndRecovers = ({ fetches, notes }) => ({
  'one to five tries': fetches >= 1 && fetches <= 5,
  'recovers by itself': notes['recovery ms'] < RECOVERY_LIMIT_MS,
})

export const outageScenarios = [
  {
    name: 'outage',
    story: '100 requests in a second on an expired page while the origin fails',
    origin: { renderMs: 10, cacheControl: 'max-age=1, stale-while-revalidate=60, stale-if-error=60' },
    stored: 1,
    async run(server, origin) {
      await origin.behave({ faults: ['error'] })
      await sleep(2100)
      const figures = await oneSecondOfTraffic(server, origin)
      return { ...figures, notes: { 'recovery ms': await timeRecovery(server, origin) } }
    },
    expect: (figures) => ({ ...backsOffAndRecovers(figures), 'no errors': figures.errors === 0 }),
  },
  {
    name: 'broken-page',
    story: '100 requests in a second on a failing page with no stored copy',
    origin: { renderMs: 10, faults: ['error'], faultyPrefix: path },
    async run(server, origin) {
      const figures = await oneSecondOfTraffic(server, origin)
      const { status } = await visit(server, '/about')
      return {
        ...figures,
        notes: { 'another page': status, 'recovery ms': await timeRecovery(server, origin) },
      }
    },
    expect: (figures) => ({
      ...backsOffAndRecovers(figures),
      'other pages are served': figures.notes['another page'] === 200,
    }),
  },
]

import t from 'tap'
import { Hub } from '../../dist/cluster/hub.js'
import { manualClock } from '../support/clock.js'
import { claimOn, copyOf } from './coordinator-suite.js'

t.test("a purge beats a build whose worker's word that it had started was still on its way", async (t) => {
  const hub = new Hub(manualClock())
  const [holder, waiter] = [claimOn(hub), claimOn(hub)]
  await hub.purge({ hard: true, all: true })
  holder.start()
  holder.end({ kind: 'built', copy: copyOf('old') })
  t.same(await waiter.turn, { kind: 'build' })
})

import t from 'tap'
import { countingOrigin, startMachine } from './fleet.js'
import { herdSuite } from './herd-suite.js'

t.test('three workers', async (t) => {
  const origin = await countingOrigin(t)
  await herdSuite(t, origin, [await startMachine(t, origin, { workers: 3 })])
})

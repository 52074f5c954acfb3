import t from 'tap'
import { countingOrigin, startMachine } from './fleet.js'
import { herdSuite } from './herd-suite.js'

// Starting this many processes is slow on a busy machine.
t.setTimeout(300_000)

t.test('three workers', async (t) => {
  const origin = await countingOrigin(t)
  await herdSuite(t, origin, [await startMachine(t, origin, { workers: 3 })])
})

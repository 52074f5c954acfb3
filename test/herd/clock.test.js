import t from 'tap'
import { systemClock } from '../../dist/herd/clock.js'

t.test('a timer fires unless it is cancelled, before or after Node has heard of it', async (t) => {
  const fired = []
  const set = (delay) => systemClock.after(delay, () => fired.push(delay))
  const cancels = [10, 20, 110, 60_000].map(set)
  cancels[1]()
  cancels[2]()
  await new Promise((resolve) => systemClock.after(120, resolve))
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length
  const before = timers()
  cancels[3]()
  t.same([fired, before - timers()], [[10], 1])
})

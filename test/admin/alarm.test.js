import t from 'tap'
import { alarmOf, withReading } from '../../dist/admin/alarm.js'
import { adminSite } from '../support/admin.js'

t.test('one broken page raises the alarm, until it has been quiet for a while', async (t) => {
  const { admin, proxy } = await adminSite(t, ({ url }) => ({ status: url === '/broken' ? 500 : 200 }))
  let readings = []
  const alarmAt = async (at) => {
    readings = withReading(readings, { at, status: await proxy.herdgate.status() })
    return alarmOf(readings)
  }
  await proxy.get('/')
  t.equal(await alarmAt(0), undefined)
  await proxy.get('/broken')
  t.match(await alarmAt(2), { summary: /failed origin fetches: 1, in the last 2 s/ })
  t.ok(await alarmAt(20))
  t.equal(await alarmAt(31), undefined)
  t.match((await admin.get('/alarm.js')).body, 'function alarmOf')
})

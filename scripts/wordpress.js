// Runs a throwaway WordPress site behind Herdgate until Ctrl-C. scripts/install-real-parts installs what it needs.
import { wordPressBehind } from '../test/real/wordpress/behind-proxy.js'
import { passwordOf } from '../test/real/wordpress/site.js'
import { spawnProxy } from '../test/support/process.js'

const teardowns = []
async function stop() {
  for (const teardown of teardowns.splice(0).reverse()) await teardown()
}
process.once('SIGINT', stop).once('SIGTERM', stop)

try {
  const { proxy, wordpress } = await wordPressBehind({ teardown: (act) => teardowns.push(act) }, spawnProxy)
  console.log(`Site:      ${proxy.url}/ (log in as owner, with ${passwordOf('owner')})
A herd:    npx autocannon -c 300 -d 5 ${proxy.url}/sale/
PHP's log: tail -f ${wordpress.log}`)
} catch (error) {
  await stop()
  throw error
}

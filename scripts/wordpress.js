import { program } from 'commander'
import getPort from 'get-port'
import { wordPressBehind } from '../test/real/wordpress/behind-proxy.js'
import { passwordOf } from '../test/real/wordpress/site.js'
import { spawnProxy } from '../test/support/process.js'

program
  .name('node scripts/wordpress.js')
  .description(
    'Runs a throwaway WordPress site behind Herdgate until Ctrl-C, and prints its addresses. ' +
      'scripts/install-real-parts installs what it needs.',
  )
  .parse()

const teardowns = []
async function stop() {
  for (const teardown of teardowns.splice(0).reverse()) await teardown()
}
process.once('SIGINT', stop).once('SIGTERM', stop)

try {
  const listen = `127.0.0.1:${await getPort()}`
  const scope = { teardown: (act) => teardowns.push(act) }
  const { proxy, wordpress } = await wordPressBehind(scope, spawnProxy, { admin: { listen } })
  const { origin } = await (await fetch(`http://${listen}/api/status`)).json()
  console.log(`Site:      ${proxy.url}/ (log in as owner, with ${passwordOf('owner')})
Origin:    ${origin.servers[0].url}
Admin:     http://${listen}/
A herd:    npx autocannon -c 300 -d 5 ${proxy.url}/sale/
PHP's log: tail -f ${wordpress.log}`)
} catch (error) {
  await stop()
  throw error
}

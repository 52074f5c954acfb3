import getPort from 'get-port'
import { PHP_WORKERS, startWordPress } from './site.js'

/** WordPress behind the proxy that `start` makes (`testProxy` or `spawnProxy`), set up as the manual says. */
export async function wordPressBehind(t, start, settings) {
  const port = await getPort()
  const proxy = await start(t, {
    origin: { url: `http://127.0.0.1:${port}`, maxConcurrent: PHP_WORKERS },
    preset: 'wordpress',
    purge: { allow: ['127.0.0.1'] },
    ...settings,
  })
  return { proxy, wordpress: await startWordPress(t, { port, publicUrl: proxy.url }) }
}

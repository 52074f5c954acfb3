// Starts the test origin and gives the means to steer it.
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { createBirpc } from 'birpc'
import { confined, launch } from './processes.js'

const script = fileURLToPath(new URL('origin-process.js', import.meta.url))

/** `behaviour` is described in origin-process.js. */
export async function startOrigin(behaviour, { cpus } = {}) {
  const child = launch(confined([process.execPath, script], { cpus }), {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  })
  const [port] = await once(child, 'message', { signal: AbortSignal.timeout(30_000) })
  const { behave, counts, resetCounts } = createBirpc(
    {},
    { post: (message) => child.send(message), on: (handle) => child.on('message', handle) },
  )
  await behave(behaviour)
  return { url: `http://127.0.0.1:${port}`, port, behave, counts, resetCounts }
}

// Preloaded into each of the proxy's processes: writes its number of live timers to a file named by its
// pid. process.getActiveResourcesInfo() would miss the unreferenced ones.
import { createHook } from 'node:async_hooks'
import { renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { isMainThread } from 'node:worker_threads'

const timers = new Set()
const file = join(process.env.SOAK_TIMERS_DIRECTORY, String(process.pid))

if (isMainThread) {
  createHook({
    init: (id, type) => type === 'Timeout' && timers.add(id),
    destroy: (id) => timers.delete(id),
  }).enable()

  setInterval(() => {
    writeFileSync(`${file}.new`, String(timers.size))
    renameSync(`${file}.new`, file)
  }, 500).unref()
}

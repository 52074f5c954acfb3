import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { realpathSync } from 'node:fs'
import { createServer } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'

/** Long enough for a process that was told to stop to have done so. */
const PATIENCE_MS = 3000
const RETRY_MS = 100

export class DirectoryInUse extends Error {}

/**
 * Keeps a second Herdgate out of a directory, where each would miss the other's files when it purges.
 * The lock is an abstract socket, which Linux frees however the process ends. Returns the unlock.
 */
export async function lockDirectory(directory: string): Promise<() => void> {
  if (process.platform !== 'linux') return () => {}
  const name = `\0herdgate-${createHash('sha1').update(realpathSync(directory)).digest('hex')}`
  for (let waited = 0; waited <= PATIENCE_MS; waited += RETRY_MS) {
    const server = createServer((socket) => socket.destroy()).unref()
    try {
      await once(server.listen({ path: name, exclusive: true }), 'listening')
      return () => server.close()
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error
      await pause(RETRY_MS)
    }
  }
  throw new DirectoryInUse(`cache.directory: another Herdgate is using ${directory}; give each its own`)
}

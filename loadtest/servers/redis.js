import { findProgram, freePort, startServer } from '../support/processes.js'

/** Starts a Redis that writes no files, and gives its URL. */
export async function startRedis({ cpus }) {
  const port = await freePort()
  await startServer([findProgram('redis-server'), '--bind', '127.0.0.1', '--port', port, '--save', ''], {
    port,
    cpus,
  })
  return `redis://127.0.0.1:${port}`
}

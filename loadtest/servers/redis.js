import getPort from 'get-port'
import { findProgram, startServer } from '../support/processes.js'

/** Starts a Redis that writes no files, and gives its URL. */
export async function startRedis({ cpus }) {
  const port = await getPort()
  await startServer([findProgram('redis-server'), '--bind', '127.0.0.1', '--port', port, '--save', ''], {
    port,
    cpus,
  })
  return `redis://127.0.0.1:${port}`
}

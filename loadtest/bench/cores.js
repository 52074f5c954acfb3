// Servers get the first cores. The load generator and the origin get the last two that remain, or, where
// none remains, share the last with the server.
import { allowedCpus } from '../support/usage.js'

export function divideCores(workers = 1) {
  const all = allowedCpus()
  const spare = all.length > workers ? all.slice(workers) : all.slice(-1)
  return { server: all.slice(0, workers), load: spare.slice(-1), origin: spare.slice(-2).slice(0, 1) }
}

import cluster, { type Worker } from 'node:cluster'
import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { fileURLToPath } from 'node:url'
import type { ListenAddress } from '../config/address.js'

/** Time enough for a declined connection to have reached another worker, if one still listens. */
const HANDOVER_MS = 500

/** V8's default would add some 35 MB to each worker. */
const SMALL_NURSERY = '--max-semi-space-size=4'

/** A worker that inherited one of these would run the parent's inline program. */
const INLINE_PROGRAM = /^(-e|-p|-pe|--eval|--print|--input-type)(=|$)/

/**
 * Tries the address and gives it with port 0 filled in. Left to node:cluster, two proxies in one process would
 * share a port without complaint, and port 0 would move whenever the last worker died.
 */
export async function tryAddress(address: ListenAddress): Promise<ListenAddress> {
  const probe = createServer((socket) => socket.destroy())
  await once(probe.listen({ ...address, exclusive: true }), 'listening')
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), 'close')
  return { ...address, port }
}

/** Starts a process that runs `program` and shares its listeners with the others. */
export function forkWorker(program: URL): Worker {
  if (!cluster.isPrimary)
    throw new Error('workers: this process is itself a cluster worker, so set workers to 1')
  cluster.setupPrimary({
    exec: fileURLToPath(program),
    args: [],
    execArgv: [
      SMALL_NURSERY,
      ...(process.execArgv.some((flag) => INLINE_PROGRAM.test(flag)) ? [] : process.execArgv),
    ],
    serialization: 'advanced',
  })
  const worker = cluster.fork()
  closeStrandedConnections(worker)
  return worker
}

/**
 * node:cluster offers a worker one connection at a time, and keeps it open until the worker answers. If the
 * worker dies first, or declines because it is the last to stop listening, that visitor would wait for ever.
 * Closing a handle that is closed already does nothing.
 */
function closeStrandedConnections({ process: child }: Worker): void {
  let offered: { close(): void } | undefined
  const send = child.send.bind(child) as (...args: unknown[]) => boolean
  child.send = (...args: unknown[]) => {
    if ((args[0] as { act?: string }).act === 'newconn') offered = args[1] as typeof offered
    return send(...args)
  }
  child.once('exit', () => offered?.close())
  child.on('internalMessage', ({ act }: { act?: string }) => {
    if (act === 'close') setTimeout(() => offered?.close(), HANDOVER_MS).unref()
  })
}

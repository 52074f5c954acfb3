import cluster, { type Worker } from 'node:cluster'
import { once } from 'node:events'
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net'
import { fileURLToPath } from 'node:url'
import type { Channel } from '../cluster/channel.js'
import { PipeChannel } from '../cluster/pipe-channel.js'
import { type Listener, listenOptions } from '../config/address.js'
import { ONE_ARENA, smallNursery } from '../heap.js'
import { closeStrandedConnections, readFrom, readInto } from '../node-internals.js'
import { KEY_VARIABLE, signingKey } from '../policy/plugin-signature.js'

const CHANNEL_DESCRIPTOR = 4

/** A worker that inherited one of these would run the parent's inline program. */
const INLINE_PROGRAM = /^(-e|-p|-pe|--eval|--print|--input-type)(=|$)/

/**
 * Tries the addresses and gives them with port 0 filled in. Left to node:cluster, two proxies in one process would
 * share a port without complaint, and port 0 would move whenever the last worker died.
 */
export async function tryListeners(listeners: Listener[]): Promise<Listener[]> {
  const probes: Server[] = []
  try {
    const bound: Listener[] = []
    for (const listener of listeners) {
      const probe = createServer((socket) => socket.destroy())
      await once(probe.listen({ ...listenOptions(listener, listeners), exclusive: true }), 'listening')
      probes.push(probe)
      bound.push({ ...listener, port: (probe.address() as AddressInfo).port })
    }
    return bound
  } finally {
    await Promise.all(probes.map((probe) => once(probe.close(), 'close')))
  }
}

/** Starts a process that runs `program` and shares its listeners with the others. Throws if it cannot. */
export function forkWorker(
  program: URL,
  isFrugal: boolean,
  onError: (error: Error) => void,
): { worker: Worker; channel: Channel } {
  if (!cluster.isPrimary)
    throw new Error('workers: this process is itself a cluster worker, so set workers to 1')
  cluster.setupPrimary({
    exec: fileURLToPath(program),
    args: [],
    execArgv: [
      smallNursery(isFrugal),
      ...(process.execArgv.some((flag) => INLINE_PROGRAM.test(flag)) ? [] : process.execArgv),
    ],
    stdio: ['inherit', 'inherit', 'inherit', 'ipc', 'pipe'],
  })
  const worker = cluster.fork({ ...ONE_ARENA, ...process.env, [KEY_VARIABLE]: signingKey.key })
  worker.on('error', onError)
  // Node gives the cause to `onError` a moment later, and emits no exit.
  if (!worker.process.pid) throw new Error("a worker's process could not be run")
  closeStrandedConnections(worker.process)
  const pipe = worker.process.stdio[CHANNEL_DESCRIPTOR] as Socket
  return { worker, channel: new PipeChannel((buffer, receive) => readInto(pipe, buffer, receive)) }
}

/** For the worker. */
export const channelToPrimary = (): Channel =>
  new PipeChannel((buffer, receive) => readFrom(CHANNEL_DESCRIPTOR, buffer, receive))

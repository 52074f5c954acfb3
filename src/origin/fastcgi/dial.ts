import { connect, isIP } from 'node:net'
import type { Logger } from 'pino'
import { rawConnectTrouble } from '../../internals-probe.js'
import { type Outbound, type OutboundListener, RawOutbound } from '../../node-internals.js'
import { readBuffer } from '../../read-buffer.js'
import type { SocketAddress } from '../socket-address.js'

function connectSocket(address: SocketAddress, listener: OutboundListener): Outbound {
  const callback = (length: number) => {
    listener.onBytes(readBuffer, length)
    return true
  }
  const socket = connect({ ...address, onread: { buffer: readBuffer, callback }, noDelay: true })
  socket.on('connect', () => listener.onConnect())
  socket.on('end', () => listener.onEnd())
  socket.on('error', (error) => listener.onError(error))
  return {
    write: (bytes, done) => socket.write(bytes, 'latin1', done),
    pause: () => socket.pause(),
    resume: () => socket.resume(),
    end: () => socket.end(),
    destroy: () => socket.destroy(),
  }
}

let hasWarned = false

/** Opens connections to one server: raw ones once the probe has allowed it, unless a name must be looked up. */
export class Dialer {
  #mayBeRaw = false

  constructor(
    readonly address: SocketAddress,
    log: Logger | undefined,
  ) {
    if ('host' in address && !isIP(address.host)) return
    rawConnectTrouble().then((cause) => {
      this.#mayBeRaw = cause === undefined
      if (this.#mayBeRaw || hasWarned || !log) return
      hasWarned = true
      log.warn(
        { cause },
        `Node ${process.version} does not allow the fast path to PHP-FPM: falling back to the public one, on which requests cost more CPU`,
      )
    })
  }

  dial(listener: OutboundListener): Outbound {
    return this.#mayBeRaw ? new RawOutbound(this.address, listener) : connectSocket(this.address, listener)
  }
}

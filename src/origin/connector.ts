import type { Socket } from 'node:net'
import type { buildConnector } from 'undici'
import { writeTextDirectly } from '../node-internals.js'
import { SocketReader } from './socket-reader.js'
import * as undici from './undici-parts.js'

interface ConnectorSettings {
  socketPath: string | undefined
  ca: string | undefined
  /** The name to check the certificate against. Left to itself undici takes Host, which a visitor chooses. */
  servername: string | undefined
  timeout: number
}

/** Opens undici's connections to one server. `onSocket` sees each before undici does. */
export function connectorFor(
  { servername, ...settings }: ConnectorSettings,
  onSocket: (socket: Socket) => void,
): buildConnector.connector {
  let session: Buffer | undefined
  return (options, callback) => {
    const reader = new SocketReader()
    // Only a connector's settings can name the reader, so each connection has its own, and the TLS session is kept here.
    const own = { ...settings, allowH2: false, maxCachedSessions: 0, onread: reader.onread, session }
    undici.buildConnector(own)({ ...options, host: undefined, servername }, (...outcome) => {
      const [, socket] = outcome
      if (socket) {
        reader.attach(socket)
        if (options.protocol === 'http:') writeTextDirectly(socket)
        socket.on('session', (latest) => {
          session = latest
        })
        onSocket(socket)
      }
      callback(...outcome)
    })
  }
}

// The only use of Node's private socket handles. test/lane/raw-socket.test.js checks it on each Node version.
import { writeSync, writevSync } from 'node:fs'
import { type Server, Socket, type SocketConstructorOpts } from 'node:net'

interface Handle {
  fd?: number
  setNoDelay?(on: boolean): void
  onconnection(status: number, client: Handle): void
}

/** The bytes are only valid during the call. */
export type Receiver = (bytes: Buffer, length: number) => void

const handleOf = (owner: Server | Socket) => (owner as unknown as { _handle: Handle | null })._handle

const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)

/**
 * Makes a listening server's sockets read into one reused buffer, which spares each request an allocation
 * and a stream event. `net.Server` has no `onread` option, so the sockets are made here, and the server
 * neither counts them nor emits `connection` for them.
 */
export function acceptRaw(server: Server, accept: (socket: Socket) => Receiver): void {
  const listener = handleOf(server) as Handle
  const reportError = listener.onconnection.bind(listener)
  // Accepted sockets inherit it, which spares each a system call. A worker's listener is only a stand-in.
  listener.setNoDelay?.(true)
  const inherits = listener.fd !== undefined
  listener.onconnection = (status, handle) => {
    if (status !== 0) return reportError(status, handle)
    if (!inherits) handle.setNoDelay?.(true)
    const onread = { buffer: readBuffer, callback: (length: number) => receive(readBuffer, length) }
    const receive = accept(new Socket({ handle, onread, allowHalfOpen: true } as SocketConstructorOpts))
  }
}

/**
 * Hands the kernel what it will take at once, without the stream's bookkeeping, and returns how much that was.
 * Only for a socket that is not TLS.
 */
export function writeNow(socket: Socket, bytes: Buffer | Buffer[]): number {
  const fd = handleOf(socket)?.fd ?? -1
  if (fd < 0 || socket.writableLength > 0) return 0
  try {
    return Array.isArray(bytes) ? writevSync(fd, bytes) : writeSync(fd, bytes, 0, bytes.length)
  } catch {
    // Full or broken: the stream's own write will wait, or report it.
    return 0
  }
}

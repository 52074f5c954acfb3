// The only use of Node's private socket handles. test/lane/raw-socket.test.js checks it on each Node version.
import { readSync, writeSync, writevSync } from 'node:fs'
import { type Server, Socket, type SocketConstructorOpts } from 'node:net'

interface Handle {
  fd?: number
  setNoDelay?(on: boolean): void
  getpeername(into: { address?: string }): number
  close(): void
  onconnection(status: number, client: Handle): void
}

/** The bytes are only valid during the call. */
type Receiver = (bytes: Buffer, length: number) => void

const handleOf = (owner: Server | Socket) => (owner as unknown as { _handle: Handle | null })._handle
/** Undefined where sockets have none, as on Windows. */
const descriptorIn = ({ fd = -1 }: Partial<Handle>) => (fd < 0 ? undefined : fd)

const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)

/** A connection that has no socket yet. It must be given one, or be closed. */
export class Accepted {
  readonly #handle: Handle
  readonly descriptor: number | undefined

  constructor(handle: Handle) {
    this.#handle = handle
    this.descriptor = descriptorIn(handle)
  }

  get remoteAddress(): string | undefined {
    const peer: { address?: string } = {}
    this.#handle.getpeername(peer)
    return peer.address
  }

  /** What has come already, one character for each byte. */
  readNow(): string {
    if (this.descriptor === undefined) return ''
    try {
      return readBuffer.toString(
        'latin1',
        0,
        readSync(this.descriptor, readBuffer, 0, readBuffer.length, null),
      )
    } catch {
      // Nothing yet, or broken: the socket's own read will wait, or find its end.
      return ''
    }
  }

  close(): void {
    this.#handle.close()
  }

  /** It reads into one reused buffer, which spares each request an allocation and a stream event. */
  toSocket(receive: Receiver): Socket {
    const onread = { buffer: readBuffer, callback: (length: number) => receive(readBuffer, length) }
    return new Socket({ handle: this.#handle, onread, allowHalfOpen: true } as SocketConstructorOpts)
  }
}

/**
 * Takes a listening server's connections before it makes sockets of them, since `net.Server` has no `onread`
 * option. The server neither counts them nor emits `connection` for them.
 */
export function acceptRaw(server: Server, accept: (accepted: Accepted) => void): void {
  const listener = handleOf(server) as Handle
  const reportError = listener.onconnection.bind(listener)
  // Accepted sockets inherit it, which spares each a system call. A worker's listener is only a stand-in.
  listener.setNoDelay?.(true)
  const inherits = listener.fd !== undefined
  listener.onconnection = (status, handle) => {
    if (status !== 0) return reportError(status, handle)
    if (!inherits) handle.setNoDelay?.(true)
    accept(new Accepted(handle))
  }
}

export const descriptorOf = (socket: Socket): number | undefined => descriptorIn(handleOf(socket) ?? {})

/** Hands the kernel what it will take at once, without a stream's bookkeeping, and returns how much that was. */
export function writeNow(descriptor: number | undefined, bytes: Buffer | Buffer[]): number {
  if (descriptor === undefined) return 0
  try {
    return Array.isArray(bytes)
      ? writevSync(descriptor, bytes)
      : writeSync(descriptor, bytes, 0, bytes.length)
  } catch {
    // Full or broken: the stream's own write will wait, or report it.
    return 0
  }
}

// Every use of something that Node does not document. The socket handles are tried at start, in internals-probe.ts;
// the rest only adds to what Node does, and has no effect if Node changes.
import type { ChildProcess } from 'node:child_process'
import { readSync, writeSync, writevSync } from 'node:fs'
import { type Server as HttpServer, IncomingMessage } from 'node:http'
import { type Server, Socket, type SocketConstructorOpts } from 'node:net'
import { getSystemErrorName } from 'node:util'
import { readBuffer } from './read-buffer.js'

interface Handle {
  fd?: number
  setNoDelay?(on: boolean): void
  getpeername(into: { address?: string }): number
  close(): void
  onconnection(status: number, client: Handle): void
}

/** The bytes are only valid during the call. */
type Receiver = (bytes: Buffer, length: number) => void

const descriptorOf = ({ fd = -1 }: Pick<Handle, 'fd'>) => (fd < 0 ? undefined : fd)

/** A connection that has no socket yet. It must be given one, or be closed. */
export class Accepted {
  readonly #handle: Handle
  #socket: Socket | undefined
  /** Undefined where sockets have none, as on Windows. */
  readonly descriptor: number | undefined

  constructor(handle: Handle) {
    this.#handle = handle
    this.descriptor = descriptorOf(handle)
  }

  get remoteAddress(): string | undefined {
    if (this.#socket) return this.#socket.remoteAddress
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
    if (this.#socket) this.#socket.destroy()
    else this.#handle.close()
  }

  /** It reads into one reused buffer, which spares each request an allocation and a stream event. */
  toSocket(receive: Receiver): Socket {
    const onread = { buffer: readBuffer, callback: (length: number) => receive(readBuffer, length) }
    this.#socket = new Socket({ handle: this.#handle, onread, allowHalfOpen: true } as SocketConstructorOpts)
    return this.#socket
  }
}

/**
 * Takes a listening server's connections before it makes sockets of them, since `net.Server` has no `onread`
 * option. The server neither counts them nor emits `connection` for them.
 */
export function acceptRaw(server: Server, accept: (accepted: Accepted) => void): void {
  const listener = (server as unknown as { _handle: Handle })._handle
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

/** Makes the socket to a new child process read into one buffer. Returns the socket that takes its place. */
export function readInto(pipe: Socket, buffer: Buffer, receive: Receiver): Socket {
  const owner = pipe as unknown as { _handle?: Partial<OutboundHandle> | null }
  const handle = owner._handle
  if (!handle?.useUserBuffer) return pipe.on('data', (bytes) => receive(bytes, bytes.length))
  owner._handle = null
  pipe.destroy()
  const onread = { buffer, callback: (length: number) => receive(buffer, length) }
  return new Socket({ handle, onread } as SocketConstructorOpts)
}

/** The child's end of such a socket. */
export function readFrom(fd: number, buffer: Buffer, receive: Receiver): Socket {
  const onread = { buffer, callback: (length: number) => receive(buffer, length) }
  return new Socket({ fd, onread } as SocketConstructorOpts)
}

/** Hands the kernel what it will take at once, without a stream's bookkeeping, and returns how much that was. Text is latin1. */
export function writeNow(descriptor: number | undefined, bytes: Buffer | Buffer[] | string): number {
  if (descriptor === undefined) return 0
  try {
    if (typeof bytes === 'string') return writeSync(descriptor, bytes, null, 'latin1')
    return Array.isArray(bytes)
      ? writevSync(descriptor, bytes)
      : writeSync(descriptor, bytes, 0, bytes.length)
  } catch {
    // Full or broken: the stream's own write will wait, or report it.
    return 0
  }
}

/** Makes a connected socket without TLS use `writeNow` for latin1 text that has nothing to wait behind. */
export function writeTextDirectly(socket: Socket): void {
  const descriptor = descriptorOf((socket as unknown as { _handle?: Handle })._handle ?? {})
  const write = socket.write.bind(socket) as (...args: unknown[]) => boolean
  socket.write = (data: unknown, encoding?: unknown, done?: unknown) => {
    const isFirst = socket.writable && socket.writableLength === 0 && socket.writableCorked === 0
    if (!isFirst || typeof data !== 'string' || encoding !== 'latin1' || done)
      return write(data, encoding, done)
    const sent = writeNow(descriptor, data)
    return sent === data.length || write(data.slice(sent), encoding)
  }
}

/** A connection to a server. After `destroy` its listener hears nothing. */
export interface Outbound {
  /** Text is latin1. `done` is called once the kernel has taken the bytes, or never will. */
  write(bytes: Buffer | string, done?: () => void): void
  pause(): void
  resume(): void
  /** Closes this side, after what has been written. */
  end(): void
  destroy(): void
}

export interface OutboundListener {
  onConnect(): void
  onBytes: Receiver
  onEnd(): void
  /** The connection is closed by then. */
  onError(error: NodeJS.ErrnoException): void
}

/** A call to libuv that ends later. It holds on to the bytes that it writes. */
interface Pending {
  oncomplete?(status: number): void
  handle?: OutboundHandle
  buffer?: Buffer | string
}

/** Each call gives 0, or an error's number. */
interface OutboundHandle {
  onread(): void
  useUserBuffer(buffer: Buffer): void
  setNoDelay(on: boolean): number
  connect(pending: Pending, address: string, port?: number): number
  connect6(pending: Pending, address: string, port: number): number
  readStart(): number
  readStop(): number
  writeBuffer(pending: Pending, bytes: Buffer): number
  writeLatin1String(pending: Pending, text: string): number
  shutdown(pending: Pending): number
  close(): void
}

type HandleClass = new (kind: number) => OutboundHandle
type PendingClass = new () => Pending

interface Bindings {
  pipe_wrap: { Pipe: HandleClass; PipeConnectWrap: PendingClass; constants: { SOCKET: number } }
  tcp_wrap: { TCP: HandleClass; TCPConnectWrap: PendingClass; constants: { SOCKET: number } }
  stream_wrap: {
    WriteWrap: PendingClass
    ShutdownWrap: PendingClass
    /** Where a handle leaves the outcome of its last read or write. */
    streamBaseState: Int32Array
    kReadBytesOrError: number
    kLastWriteWasAsync: number
  }
}

let bindings: Bindings | undefined

function loadBindings(): Bindings {
  const { binding } = process as unknown as { binding<K extends keyof Bindings>(name: K): Bindings[K] }
  return {
    pipe_wrap: binding('pipe_wrap'),
    tcp_wrap: binding('tcp_wrap'),
    stream_wrap: binding('stream_wrap'),
  }
}

/** libuv's number for it, on every system. */
const END_OF_FILE = -4095

/** A handle with no socket around it. For one short request, a socket and its streams cost more than the kernel. */
export class RawOutbound implements Outbound {
  readonly #streams: Bindings['stream_wrap']
  readonly #listener: OutboundListener
  /** Unset once it is closed. */
  #handle: OutboundHandle | undefined
  #isReading = false

  /** A `host` must be an IP address. */
  constructor(address: { path: string } | { host: string; port: number }, listener: OutboundListener) {
    bindings ??= loadBindings()
    const { pipe_wrap: pipes, tcp_wrap: tcp } = bindings
    const isPath = 'path' in address
    const handle = isPath ? new pipes.Pipe(pipes.constants.SOCKET) : new tcp.TCP(tcp.constants.SOCKET)
    this.#streams = bindings.stream_wrap
    this.#listener = listener
    this.#handle = handle
    handle.onread = () => this.#read()
    handle.useUserBuffer(readBuffer)
    const pending = isPath ? new pipes.PipeConnectWrap() : new tcp.TCPConnectWrap()
    pending.oncomplete = (status) => {
      if (status < 0) this.#fail('connect', status, isPath ? address.path : `${address.host}:${address.port}`)
      else if (this.#handle) {
        this.resume()
        listener.onConnect()
      }
    }
    if (!isPath) handle.setNoDelay(true)
    const status = isPath
      ? handle.connect(pending, address.path)
      : handle[address.host.includes(':') ? 'connect6' : 'connect'](pending, address.host, address.port)
    if (status < 0) process.nextTick(pending.oncomplete, status)
    // Where the system allows it this early, the descriptor is registered with the event loop once and not twice.
    else this.resume()
  }

  write(bytes: Buffer | string, done?: () => void): void {
    const handle = this.#handle
    if (!handle) {
      done?.()
      return
    }
    const { WriteWrap, streamBaseState, kLastWriteWasAsync } = this.#streams
    const pending = new WriteWrap()
    pending.handle = handle
    pending.buffer = bytes
    pending.oncomplete = (status) => {
      if (status < 0) this.#fail('write', status)
      done?.()
    }
    const status =
      typeof bytes === 'string'
        ? handle.writeLatin1String(pending, bytes)
        : handle.writeBuffer(pending, bytes)
    if (status < 0 || !streamBaseState[kLastWriteWasAsync]) pending.oncomplete(status)
  }

  pause(): void {
    this.#isReading = false
    this.#handle?.readStop()
  }

  resume(): void {
    this.#isReading ||= this.#handle?.readStart() === 0
  }

  end(): void {
    const pending = new this.#streams.ShutdownWrap()
    pending.handle = this.#handle
    // It has no callback: if it fails the server has gone, which reading will tell.
    this.#handle?.shutdown(pending)
  }

  destroy(): void {
    this.#handle?.close()
    this.#handle = undefined
  }

  #read(): void {
    const length = this.#streams.streamBaseState[this.#streams.kReadBytesOrError] as number
    if (length > 0) this.#listener.onBytes(readBuffer, length)
    else if (length === END_OF_FILE) this.#listener.onEnd()
    else if (length < 0) this.#fail('read', length)
  }

  #fail(call: string, status: number, address = ''): void {
    if (!this.#handle) return
    this.destroy()
    const code = getSystemErrorName(status)
    this.#listener.onError(Object.assign(new Error(`${call} ${code} ${address}`.trimEnd()), { code }))
  }
}

/** A server that is handed its connections never listens, and Node starts the timer behind headersTimeout only then. */
export function startHeadTimeouts(server: HttpServer): void {
  server.emit('listening')
}

/**
 * A class of request for `createServer`. Node takes every request that mentions Upgrade out of HTTP, and this one
 * stays in unless `accepts` agrees.
 */
export function requestClassUpgradingIf(
  accepts: (request: IncomingMessage) => boolean,
): typeof IncomingMessage {
  return class extends IncomingMessage {
    declare offersUpgrade: boolean

    get upgrade(): boolean {
      return this.offersUpgrade && accepts(this)
    }

    set upgrade(offered: boolean) {
      this.offersUpgrade = offered
    }
  }
}

export function unblockStdout(): void {
  const { _handle: handle } = process.stdout as { _handle?: { setBlocking?(blocking: boolean): void } }
  handle?.setBlocking?.(false)
}

/** Time enough for a declined connection to have reached another worker, if one still listens. */
const HANDOVER_MS = 500

/**
 * node:cluster offers a worker one connection at a time, and keeps it open until the worker answers. If the
 * worker dies first, or declines because it is the last to stop listening, that visitor would wait for ever.
 * Closing a handle that is closed already does nothing.
 */
export function closeStrandedConnections(child: ChildProcess): void {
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

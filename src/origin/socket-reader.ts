import { subscribe } from 'node:diagnostics_channel'
import type { OnReadOpts, Socket } from 'node:net'

const CONTINUE = /^(?:HTTP\/1\.[01] 100\b[^\r]*\r\n(?:[^\r]+\r\n)*\r\n)+/
const MAX_CONTINUE_BYTES = 1024

/** Every connection reads into it. */
const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)

const readers = new WeakMap<Socket, SocketReader>()
subscribe('undici:client:sendHeaders', (message) =>
  readers.get((message as { socket: Socket }).socket)?.expectHead(),
)

/**
 * Hands undici a socket's bytes as they arrive. They go through the socket's stream only while undici is paused,
 * since that takes a buffer of 64 KB and a tick for each read.
 */
export class SocketReader {
  /** For the options that the socket is made with. */
  readonly onread: OnReadOpts = { buffer: readBuffer, callback: (length) => this.#receive(length) }
  #socket!: Socket
  /** Set while the listeners hear of them. */
  #arrived: Buffer | null = null
  #expectsHead = false

  attach(socket: Socket): void {
    const readStream = socket.read.bind(socket)
    this.#socket = socket
    readers.set(socket, this)
    socket.read = (size) =>
      size === undefined && socket.readableLength === 0 ? this.#take() : readStream(size)
  }

  expectHead(): void {
    this.#expectsHead = true
  }

  #take(): Buffer | null {
    const bytes = this.#arrived
    this.#arrived = null
    return bytes
  }

  /** False stops the reading until the stream has been read. */
  #receive(length: number): boolean {
    const socket = this.#socket
    const start = this.#expectsHead ? continuesIn(length) : 0
    if (start === length) return true
    this.#expectsHead = false
    // Not from Node's pool, where each small part that waits for a slow client could keep 8 KB alive.
    const bytes = Buffer.allocUnsafeSlow(length - start)
    readBuffer.copy(bytes, 0, start, length)
    if (socket.readableLength > 0) return socket.push(bytes)
    this.#arrived = bytes
    socket.emit('readable')
    return this.#take() === null || socket.push(bytes)
  }
}

/** undici breaks off at a `100 Continue` that it did not ask for, which RFC 9110 §15.2 says a client must accept. */
function continuesIn(length: number): number {
  const isInterim = readBuffer[9] === 0x31
  const text = isInterim && readBuffer.toString('latin1', 0, Math.min(length, MAX_CONTINUE_BYTES))
  return text ? (CONTINUE.exec(text)?.[0].length ?? 0) : 0
}

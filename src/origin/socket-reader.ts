import { subscribe } from 'node:diagnostics_channel'
import type { OnReadOpts, Socket } from 'node:net'
import { copyOfRead } from '../http/head-room.js'
import { readBuffer } from '../read-buffer.js'
import { ContinueFilter } from './continue-filter.js'

const readers = new WeakMap<Socket, SocketReader>()
subscribe('undici:client:sendHeaders', (message) =>
  readers.get((message as { socket: Socket }).socket)?.filter.expectHead(),
)

/**
 * Hands undici a socket's bytes as they arrive. They go through the socket's stream only while undici is paused,
 * since that takes a buffer of 64 KB and a tick for each read.
 */
export class SocketReader {
  /** For the options that the socket is made with. */
  readonly onread: OnReadOpts = { buffer: readBuffer, callback: (length) => this.#receive(length) }
  readonly filter = new ContinueFilter()
  #socket!: Socket
  /** Set while the listeners hear of them. */
  #arrived: Buffer | null = null

  attach(socket: Socket): void {
    const readStream = socket.read.bind(socket)
    this.#socket = socket
    readers.set(socket, this)
    socket.read = (size) =>
      size === undefined && socket.readableLength === 0 ? this.#take() : readStream(size)
  }

  #take(): Buffer | null {
    const bytes = this.#arrived
    this.#arrived = null
    return bytes
  }

  /** False stops the reading until the stream has been read. */
  #receive(length: number): boolean {
    const socket = this.#socket
    const bytes = this.filter.pass(copyOfRead(readBuffer, length))
    if (bytes.length === 0) return true
    if (socket.readableLength > 0) return socket.push(bytes)
    this.#arrived = bytes
    socket.emit('readable')
    return this.#take() === null || socket.push(bytes)
  }
}

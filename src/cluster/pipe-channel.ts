import { EventEmitter } from 'node:events'
import type { Socket } from 'node:net'
import { DefaultSerializer, deserialize } from 'node:v8'
import type { Channel } from './channel.js'
import { FrameSplitter, LENGTH_BYTES } from './frames.js'

const NO_LENGTH = Buffer.alloc(LENGTH_BYTES)

/** Gives a socket that reads into `buffer`. The bytes that `receive` is given are only valid during the call. */
type Open = (buffer: Buffer, receive: (bytes: Buffer, length: number) => void) => Socket

/**
 * Messages over a socket, each as its length and V8's serialisation. Node's own channel allocates 64 KB for each read,
 * and the holes that this leaves among the pages would waste up to a fifth of the primary's memory.
 */
export class PipeChannel extends EventEmitter implements Channel {
  readonly #socket: Socket

  constructor(open: Open) {
    super()
    const frames = new FrameSplitter((bytes, start, end, isOwn) =>
      // A message's buffers are views of the bytes that it is read from.
      this.emit('message', deserialize(isOwn ? bytes : Buffer.from(bytes.subarray(start, end)))),
    )
    this.#socket = open(Buffer.allocUnsafeSlow(64 * 1024), (bytes, length) => frames.take(bytes, length))
    // It breaks only as the other process ends, which is dealt with elsewhere.
    this.#socket.on('error', () => {})
  }

  send(message: object): void {
    const serializer = new DefaultSerializer()
    serializer.writeRawBytes(NO_LENGTH)
    serializer.writeHeader()
    serializer.writeValue(message)
    const frame = serializer.releaseBuffer()
    frame.writeUInt32BE(frame.length - LENGTH_BYTES)
    // Requests take their steps together, so their messages can leave in one write and wake the other process once.
    if (!this.#socket.writableCorked) {
      this.#socket.cork()
      queueMicrotask(this.#flush)
    }
    this.#socket.write(frame)
  }

  readonly #flush = (): void => this.#socket.uncork()
}

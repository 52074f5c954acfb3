import type { Socket } from 'node:net'
import type { Rendition } from '../store/rendition.js'
import type { Prepared } from './prepared.js'
import { writeNow } from './raw-socket.js'

/** Leaves what follows the first `sent` bytes to the stream. */
function queue(socket: Socket, head: Buffer, body: Buffer, sent: number): void {
  socket.cork()
  if (sent < head.length) socket.write(head.subarray(sent))
  if (body.length > 0) socket.write(body.subarray(Math.max(0, sent - head.length)))
  socket.uncork()
}

export function writePrepared(socket: Socket, secure: boolean, { head, body }: Prepared): void {
  const sent = secure ? 0 : writeNow(socket, body.length > 0 ? [head, body] : head)
  if (sent < head.length + body.length) queue(socket, head, body, sent)
}

/** A rendition's head is overwritten each second, so it is copied unless the write takes it at once. */
export function writeRendition(socket: Socket, secure: boolean, { wire, body }: Rendition): void {
  // With nothing queued, TLS has encrypted or copied the bytes by the time that write() returns.
  if (secure && socket.writableLength === 0) {
    socket.write(wire)
    return
  }
  const sent = secure ? 0 : writeNow(socket, wire)
  if (sent < wire.length) queue(socket, Buffer.from(wire.subarray(0, wire.length - body.length)), body, sent)
}

/** Copying a larger body empties the caches by itself. */
const MAX_BATCHED_BYTES = 32 * 1024

let due: { flush(): void }[] = []

function flushAll(): void {
  const batch = due
  due = []
  for (const sender of batch) sender.flush()
}

/**
 * Flushes once every socket that was ready in this turn has been read. Lookups and writes each run faster in a
 * row than in alternation, since neither then drives the other out of the processor's caches.
 */
export function sendSoon(sender: { flush(): void }, bytes: number): void {
  if (bytes > MAX_BATCHED_BYTES) sender.flush()
  else if (due.push(sender) === 1) setImmediate(flushAll)
}

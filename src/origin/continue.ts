import { subscribe } from 'node:diagnostics_channel'
import type { Socket } from 'node:net'

const CONTINUE = /^(?:HTTP\/1\.[01] 100\b[^\r]*\r\n(?:[^\r]+\r\n)*\r\n)+/
const MAX_CONTINUE_BYTES = 1024

/** Connections whose next bytes start a response. */
const awaitingHead = new WeakSet<Socket>()
subscribe('undici:client:sendHeaders', (message) => awaitingHead.add((message as { socket: Socket }).socket))

/** undici breaks off at a `100 Continue` that it did not ask for, which RFC 9110 §15.2 says a client must accept. */
export function skipContinue(socket: Socket): void {
  socket.prependListener('readable', () => {
    const bytes: Buffer | null = awaitingHead.has(socket) ? socket.read() : null
    if (!bytes) return
    const isInterim = bytes[9] === 0x31
    const skipped = isInterim
      ? (CONTINUE.exec(bytes.toString('latin1', 0, MAX_CONTINUE_BYTES))?.[0].length ?? 0)
      : 0
    if (skipped === bytes.length) return
    awaitingHead.delete(socket)
    socket.unshift(bytes.subarray(skipped))
  })
}

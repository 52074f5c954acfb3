import type { Socket } from 'node:net'
import { hit } from '../proxy/gate.js'
import { hitNote } from '../proxy/page-answer.js'
import { Connection } from './connection.js'
import type { Lane } from './lane.js'
import { SocketPeer } from './peer.js'
import { after } from './prepared.js'
import { type Accepted, writeNow } from './raw-socket.js'

export function admitSocket(lane: Lane, socket: Socket): void {
  const connection = new Connection(lane, socket)
  lane.connections.add(connection)
  socket.on('data', (bytes: Buffer) => connection.receive(bytes, bytes.length))
}

export function admitRaw(lane: Lane, accepted: Accepted): void {
  const early = lane.expectsOneShots ? accepted.readNow() : ''
  if (early === '') connect(lane, accepted)
  else if (!answerOneShot(lane, accepted, early))
    connect(lane, accepted).receive(Buffer.from(early, 'latin1'), early.length)
}

function connect(lane: Lane, accepted: Accepted): Connection {
  const connection: Connection = new Connection(
    lane,
    accepted.toSocket((bytes, length) => connection.receive(bytes, length)),
  )
  lane.connections.add(connection)
  return connection
}

/** Answers a hit that is its connection's only request without making a socket, which costs more than the hit. */
function answerOneShot(lane: Lane, accepted: Accepted, text: string): boolean {
  const { context, recogniser, otherHits, accessLog } = lane
  const head = recogniser.read(text, 0, new SocketPeer(accepted))
  if (head?.end !== text.length || head.shape.keepAlive) return false
  const now = context.clock.now()
  const ask = head.ask()
  const page = ask && hit(context, ask, now)
  if (!ask || !page) return false
  const prepared = otherHits.prepare(page, ask, false, now)
  accessLog?.write(ask, prepared.status, prepared.body.length, hitNote(page, now), now)
  const rest = after(prepared, writeNow(accepted.descriptor, [prepared.head, prepared.body]))
  if (rest) connect(lane, accepted).sendLast(rest, page)
  else accepted.close()
  return true
}

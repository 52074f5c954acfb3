import type { Duplex } from 'node:stream'
import type { Script } from '../files/route.js'
import type { Fields } from '../http/fields.js'

export interface TransportRequest {
  method: string
  target: string
  headers: Fields
  body?: Buffer | AsyncIterable<Buffer>
  /** The protocol that the client asks to switch to. */
  upgrade?: string
  /** Whether it is sent again if its connection is dropped. */
  replayable: boolean
  /** Whether it must not go on a connection that has been used (rule 17). It is not `replayable` then. */
  needsNewConnection: boolean
  /** What FastCGI is to run. */
  script?: Script
  /** The visitor's address, if it is not the last in X-Forwarded-For. */
  visitor?: string
}

/** Why a request got no whole answer. */
export type TransportFault =
  /** It cannot be put on the wire. */
  | 'invalid'
  /** Nothing was sent. */
  | 'unreachable'
  | 'connect-timeout'
  /** A connection that had carried an earlier answer was closed. */
  | 'dropped'
  | 'broken'

/** Hears what becomes of one request. It ends with `onEnd`, `onUpgrade` or `onFault`. */
export interface TransportHandler {
  /** The request is on a connection, from which `abort` takes it. */
  onSent(abort: () => void): void
  /** Also for interim responses. `resume` asks for more after `onData` has returned false. */
  onHead(status: number, headers: Fields, resume: () => void): void
  onData(chunk: Buffer): boolean
  /** `workerFree` is given if the origin may work on after its answer, and resolves once it has stopped. */
  onEnd(workerFree?: Promise<void>): void
  onUpgrade(headers: Fields, socket: Duplex): void
  onFault(fault: TransportFault, error: Error): void
}

/** Carries requests to one origin server. Queueing, timeouts, retries and health are not its concern. */
export interface Transport {
  send(request: TransportRequest, handler: TransportHandler): void
  /** Lets requests in hand finish. */
  close(): Promise<void>
  destroy(): Promise<void>
}

import { type BirpcReturn, createBirpc } from 'birpc'

/** Either end of the pipe between the primary and a worker. */
export interface Channel {
  send(message: object, callback: () => void): unknown
  on(event: 'message', listener: (message: { topic: string; data: unknown }) => void): unknown
}

export type Remote<Calls extends object> = BirpcReturn<Calls, object>

/** Calls the other end's functions and offers it `local`. `oneWay` calls get no answer. All fail after `$close`. */
export function connect<Calls extends object>(
  channel: Channel,
  topic: string,
  local: object,
  oneWay: (keyof Calls)[] = [],
): Remote<Calls> {
  const remote: Remote<Calls> = createBirpc<Calls, object>(local, {
    // With a callback, sending to a process that has gone is not an error. Its exit is dealt with elsewhere.
    post: (data) => channel.send({ topic, data }, () => {}),
    // What a process sent before it died can arrive after its exit, when nobody is left to undo it.
    on: (receive) =>
      channel.on('message', (message) => message.topic === topic && !remote.$closed && receive(message.data)),
    eventNames: oneWay,
    timeout: -1,
  })
  return remote
}

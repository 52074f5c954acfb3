import { once } from 'node:events'
import { request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { connect } from 'node:net'
import { buffer } from 'node:stream/consumers'

/** Resolves with the response as soon as its head has come. The target is sent exactly as given. */
export async function open(base, path, { body, ...options } = {}) {
  const send = base.startsWith('https') ? httpsRequest : httpRequest
  const request = send(base, { path, agent: false, maxHeaderSize: 128 * 1024, ...options })
  options.onRequest?.(request)
  const [response] = await once(request.end(body), 'response')
  request.on('error', () => {})
  return response
}

/** Rejects if the body is cut short. */
export async function fetchWhole(base, path, options) {
  const response = await open(base, path, options)
  const bytes = await buffer(response)
  const { statusCode: status, headers, rawHeaders } = response
  return { status, headers, rawHeaders, bytes, body: bytes.toString(), cache: headers['cache-status'] }
}

/** A bare connection. `received` grows as bytes come, one character for each. */
export async function rawClient(t, base) {
  const socket = connect({ port: new URL(base).port, host: '127.0.0.1', noDelay: true })
  t.teardown(() => socket.destroy())
  const client = {
    socket,
    received: '',
    closed: new Promise((resolve) => socket.on('close', resolve)),
    send: (text) => new Promise((resolve) => socket.write(text, 'latin1', resolve)),
  }
  socket.on('data', (data) => {
    client.received += data.toString('latin1')
  })
  socket.on('error', (error) => {
    client.error = error
  })
  await once(socket, 'connect')
  return client
}

/** Sends the text and resolves with all that comes back until the connection closes. */
export async function rawExchange(t, base, text) {
  const client = await rawClient(t, base)
  await client.send(text)
  await client.closed
  return client.received
}

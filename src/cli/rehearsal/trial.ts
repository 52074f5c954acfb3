import { once } from 'node:events'
import http, { type IncomingMessage } from 'node:http'
import https from 'node:https'
import { finished } from 'node:stream/promises'
import { type CacheStatus, readCacheStatus } from './cache-status.js'

/** Where the crowd connects, and what it asks. */
export interface Destination {
  server: URL
  /** The page's public URL, which the purge names. */
  url: string
  path: string
  headers: Record<string, string>
  /** The name for TLS. */
  servername?: string
}

export interface Trial extends CacheStatus {
  status: number
  location?: string
  ms: number
}

/** One visit, to learn how the proxy treats the page before a crowd is sent. */
export async function tryOnce(
  { server, path, headers, servername }: Destination,
  timeout: number,
): Promise<Trial> {
  const startedAt = performance.now()
  const signal = AbortSignal.timeout(timeout)
  // Like autocannon, it does not check the certificate, which is seldom for the address that it connects to.
  const options = { path, headers, servername, signal, agent: false, rejectUnauthorized: false }
  const request = (server.protocol === 'https:' ? https : http).get(server, options).on('error', () => {})
  const unanswered = (error: NodeJS.ErrnoException) => {
    const why = signal.aborted ? 'it took longer than --timeout' : (error.code ?? error.message)
    throw new Error(`no answer from the proxy at ${server.origin} (${why})`)
  }
  try {
    const [response] = (await once(request, 'response').catch(unanswered)) as [IncomingMessage]
    const { statusCode: status = 0, headers: received } = response
    const reading = readCacheStatus(status, String(received['cache-status']))
    if (!reading)
      throw new Error(
        `${server.origin} is not Herdgate: it sends no Cache-Status. --proxy says where Herdgate listens`,
      )
    if (!reading.bypass) await finished(response.resume()).catch(unanswered)
    return { ...reading, status, location: received.location, ms: performance.now() - startedAt }
  } finally {
    request.destroy()
  }
}

import type { PurgeRequest } from '../library/proxy.js'
import { splitUrl } from '../policy/target.js'
import { UsageError } from './failure.js'
import { findProxy, type RemoteOptions } from './remote.js'
import { counted, print } from './terminal.js'

interface PurgeOptions extends RemoteOptions {
  prefix?: string[]
  tag?: string[]
  all?: boolean
  hard?: boolean
  exact?: boolean
}

/** Each URL brings two prefixes, and the API takes 1,000 at once. */
const URLS_AT_ONCE = 250
const ORIGIN_FAILING =
  'the origin is failing. Visitors get errors for a purged page until it recovers: at once after --hard, ' +
  'and otherwise after cache.purgeGrace, whatever staleIfError says'

/** A URL with and without its closing slash. None if it has a query, or is not a URL. */
function spellingsOf(typed: string): string[] {
  const url = typed.trim().replace(/#.*/s, '')
  const target = url.startsWith('/') ? url : splitUrl(url)?.target
  if (target === undefined || url.includes('?')) return []
  if (target === '/') return [url.replace(/\/?$/, '/')]
  return [url, url.endsWith('/') ? url.slice(0, -1) : `${url}/`]
}

function* ordersFor(
  urls: string[],
  { prefix = [], tag: tags, exact }: PurgeOptions,
): Generator<PurgeRequest> {
  for (let at = 0; at === 0 || at < urls.length; at += URLS_AT_ONCE) {
    const some = urls.slice(at, at + URLS_AT_ONCE)
    const spellings = exact ? [] : some.flatMap(spellingsOf)
    const order = { urls: [...new Set([...some, ...spellings])], prefix: spellings.map((url) => `${url}?`) }
    yield at === 0 ? { ...order, prefix: [...prefix, ...order.prefix], tags } : order
  }
}

export async function purge(urls: string[], options: PurgeOptions): Promise<void> {
  const { prefix, tag: tags, all = false, hard = false } = options
  const narrow = urls.length > 0 || Boolean(prefix ?? tags)
  if (narrow === all) throw new UsageError('give URLs, --prefix or --tag; or else --all, alone')
  const glob = urls.find((url) => url.endsWith('*'))
  if (glob) throw new UsageError(`a URL is not a pattern; use --prefix ${glob.replace(/\.?\*+$/, '')}`)
  const { admin } = await findProxy(options)
  let purged = 0
  for (const order of all ? [{ all }] : ordersFor(urls, options))
    purged += await admin.purge({ ...order, hard })
  const warning = (await admin.status()).origin.healthy ? undefined : ORIGIN_FAILING
  if (warning && !options.json) process.stderr.write(`warning: ${warning}\n`)
  print(options, { purged, hard, warning }, () => [
    purged === 0 ? 'No stored page matched.' : `${hard ? 'Removed' : 'Purged'} ${counted(purged, 'page')}.`,
  ])
}

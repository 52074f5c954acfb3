import { UsageError } from './failure.js'
import { findProxy, type RemoteOptions } from './remote.js'
import { counted, print } from './terminal.js'

interface PurgeOptions extends RemoteOptions {
  prefix?: string[]
  tag?: string[]
  all?: boolean
  hard?: boolean
}

export async function purge(urls: string[], options: PurgeOptions): Promise<void> {
  const { prefix, tag: tags, all = false, hard = false } = options
  const narrow = urls.length > 0 || Boolean(prefix ?? tags)
  if (narrow === all) throw new UsageError('give URLs, --prefix or --tag; or else --all, alone')
  const glob = urls.find((url) => url.endsWith('*'))
  if (glob) throw new UsageError(`a URL is not a pattern; use --prefix ${glob.replace(/\.?\*+$/, '')}`)
  const { admin } = await findProxy(options)
  const purged = await admin.purge(all ? { all, hard } : { urls, prefix, tags, hard })
  print(options, { purged, hard }, () => [
    purged === 0 ? 'No stored page matched.' : `${hard ? 'Removed' : 'Purged'} ${counted(purged, 'page')}.`,
  ])
}

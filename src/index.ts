import type { ConfigInput } from './config/schema.js'
import type { Herdgate, Options } from './runtime/herdgate.js'

export type { Status } from './admin/control.js'
export type { ConfigInput } from './config/schema.js'
export type { Clock } from './herd/clock.js'
export type { Purge } from './herd/purge.js'
export { type Cache, createCache, LoadError } from './library/cache.js'
export type { CacheOptions, Duration, GetOptions } from './library/options.js'
export type { Herdgate, Options } from './runtime/herdgate.js'
export type { PageRow } from './store/ranking.js'

/** Starts a proxy in this process, from the path of a YAML file or from the same settings as an object. */
export async function startProxy(settings: string | ConfigInput, options?: Options): Promise<Herdgate> {
  // Loaded here, so that a program that only uses createCache does not pay for them.
  const [{ readSettings }, { Herdgate }] = await Promise.all([
    import('./config/load.js'),
    import('./runtime/herdgate.js'),
  ])
  return Herdgate.start(readSettings(settings), options)
}

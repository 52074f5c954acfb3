import type { Logger } from 'pino'
import type { Status } from '../cache/control.js'
import type { ConfigInput } from '../config/schema.js'
import type { WallClock } from '../herd/clock.js'
import type { LineMode, LineState } from '../herd/line/gate.js'
import type { PageRow } from '../store/ranking.js'

export interface ProxyOptions {
  /** Default: pino on standard output. Workers always log there. */
  log?: Logger
  /** Time and chance, for tests. Workers always use the system's. */
  clock?: WallClock
}

/** The same as the body of the admin API's `POST /api/purge`. */
export interface PurgeRequest {
  /** Whole URLs, or paths for every host. */
  urls?: string | string[]
  prefix?: string | string[]
  tags?: string | string[]
  all?: boolean
  /** Drop the pages, rather than let each cover its own refresh. */
  hard?: boolean
  /** Leave the same path with another query, and with or without a closing slash. */
  exact?: boolean
  /** One of a site's hosts. It keeps `tags`, `all` and bare paths within that site. */
  site?: string
}

export interface RunningProxy {
  /** Where visitors connect. */
  readonly url: string
  /** One for each entry of `listen`. The first is `url`. */
  readonly urls: readonly string[]
  /** Where the dashboard and the API are, if `admin` is set. */
  readonly adminUrl: string | undefined
  status(): Promise<Status>
  /** Highest request rate × rebuild seconds first. Default: the top 100. */
  pages(limit?: number): Promise<PageRow[]>
  /** Resolves, with the number of stored pages that it covered, once the purge is in force on this machine. */
  purge(request: PurgeRequest): Promise<number>
  /** Sets the line's mode on every machine, for all sites or for one, until it is set again or `line.mode` is changed. */
  setLine(mode: LineMode, site?: string): LineState
  /**
   * Puts settings in force and keeps the pages. Default: those that it started with, so a file is read again.
   * Resolves with the changed keys that need a restart. If it rejects, nothing has changed.
   */
  reload(settings?: string | ConfigInput): Promise<string[]>
  /** Stops listening, and gives the requests in hand up to `patience` milliseconds. Default: origin.timeout. */
  close(patience?: number): Promise<void>
}

/** Starts a proxy in this process, from the path of a YAML file or from the same settings as an object. */
export async function startProxy(
  settings: string | ConfigInput,
  options?: ProxyOptions,
): Promise<RunningProxy> {
  // Loaded here, so that a program that only uses createCache does not pay for them.
  const [{ readSettings }, { readLimit, readLineMode, readPurge, readSite }, { Herdgate }] =
    await Promise.all([
      import('../config/load.js'),
      import('../admin/inputs.js'),
      import('../runtime/herdgate.js'),
    ])
  const proxy = await Herdgate.start(readSettings(settings), options)
  return {
    url: proxy.url,
    urls: proxy.urls,
    adminUrl: proxy.adminUrl,
    status: () => proxy.status(),
    pages: async (limit) => proxy.pages(readLimit({ limit })),
    purge: async (request) => proxy.purge(readPurge(proxy.config, request)),
    setLine: (mode, site) => readSite(proxy, { site }).setLine(readLineMode({ mode })),
    reload: async (next = settings) => proxy.reload(readSettings(next)),
    close: (patience) => proxy.close(patience),
  }
}

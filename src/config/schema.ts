import { z } from 'zod'
import { addressRange, duration, listenAddress, listOf, originUrl, size, timeLimit } from './units.js'

const names = listOf(z.string().min(1)).prefault([])
const count = z.int().min(1)

const originSettings = z.strictObject({
  url: listOf(originUrl)
    .refine((urls) => urls.length > 0, { error: 'expected at least one URL' })
    .describe('The web server in front of PHP: http://, https:// or unix:/path. A list spreads the load.'),
  timeout: timeLimit.prefault('60s').describe('How long the origin may be silent before the answer is 504.'),
  lockTimeout: timeLimit.prefault('10s').describe('After this long, one more fetch may start for a page.'),
  maxConcurrent: count
    .default(64)
    .describe("Requests at the origin at once. Set to PHP-FPM's pm.max_children."),
  maxQueue: count.default(10_000).describe('Requests that may wait for a turn at the origin.'),
  queueTimeout: timeLimit.optional().describe('How long a request may wait for its turn. Default: timeout.'),
  ca: z.string().optional().describe('A PEM file of the authorities to trust for an https:// origin.'),
  servername: z.string().optional().describe("The name on the origin's certificate, if not that in its URL."),
})

const route = z
  .strictObject({
    path: z
      .string()
      .regex(/^\/[^?#]*$/, { error: 'expected a path that starts with / and has no query, such as /sale/**' })
      .describe('`*` is one segment, `**` any depth.'),
    host: z.string().min(1).optional().describe('Only for this host name; `*` is a wildcard.'),
    cache: z.boolean().default(true).describe('false: always ask the origin.'),
    ttl: duration.optional().describe('How long a page is fresh.'),
    staleWhileRevalidate: duration
      .optional()
      .describe('How long after that it is served while it is rebuilt.'),
    staleIfError: duration.optional().describe('How long after that it is served while the origin fails.'),
    override: z.boolean().default(false).describe('Share the page even if the origin says not to.'),
  })
  .refine((it) => it.cache || it.ttl === undefined, {
    path: ['ttl'],
    error: 'a route with cache: false has no lifetime; remove one of the two',
  })
  .refine((it) => !it.override || it.ttl !== undefined, {
    path: ['override'],
    error: 'override needs a ttl on the same route',
  })

const loopback = /^(localhost|127\.[\d.]+|::1)$/

export const configSchema = z.strictObject({
  listen: listenAddress.prefault('127.0.0.1:8080').describe('Where visitors connect.'),
  origin: z
    .union([originSettings, listOf(originUrl).transform((url) => originSettings.parse({ url }))])
    .describe('The site behind Herdgate: its URL, or a block of settings.'),
  preset: z.enum(['wordpress']).optional().describe('Built-in rules for an application.'),
  workers: z
    .union([count.max(256), z.literal('auto')], { error: 'expected a number from 1 to 256, or auto' })
    .default(1)
    .describe('Processes that answer visitors; auto is one for each core.'),
  cache: z
    .strictObject({
      maxMemory: size.prefault('256MB').describe('Memory for pages, over all workers.'),
      maxPageSize: size.prefault('16MB').describe('Larger responses stream through.'),
      directory: z.string().min(1).optional().describe('Keeps pages across restarts. Relative to this file.'),
      jitter: z.number().min(0).lt(1).default(0.1).describe('Shortens a lifetime by up to this share.'),
      earlyRefresh: z
        .number()
        .min(0)
        .default(1)
        .describe('How eagerly hot pages are rebuilt early; 0 is off.'),
      purgeGrace: duration.prefault('10s').describe('How long a purged copy may cover its refresh.'),
    })
    .prefault({}),
  routes: z.array(route).max(1000).default([]).describe('Rules by path. The first match wins.'),
  cookies: z
    .strictObject({
      ignore: names.describe('Cookies that do not change a page.'),
      vary: names.describe('Cookies that choose a shared copy, such as a language.'),
      pass: names.describe('Cookies that always go to the origin, even if listed as ignored.'),
    })
    .prefault({}),
  query: z
    .strictObject({
      ignore: names.describe('Parameters that do not change a page.'),
      pass: names.describe('Parameters that send a request straight to the origin.'),
    })
    .prefault({}),
  headers: z
    .strictObject({
      pass: listOf(z.string().regex(/^[\w-]+$/, { error: 'expected a header name, such as X-Api-Key' }))
        .prefault([])
        .describe('Request headers that send a request straight to the origin.'),
    })
    .prefault({}),
  trustedProxies: listOf(addressRange)
    .prefault(['127.0.0.1', '::1'])
    .describe('Peers whose X-Forwarded-For and X-Forwarded-Proto are believed.'),
  purge: z
    .strictObject({ allow: listOf(addressRange).prefault([]).describe('Addresses that may send PURGE.') })
    .prefault({}),
  warm: z
    .strictObject({
      sitemap: listOf(z.url({ protocol: /^https?$/ }))
        .prefault([])
        .describe('Sitemaps or sitemap indexes.'),
      urls: listOf(z.url({ protocol: /^https?$/ }))
        .prefault([])
        .describe('Pages to keep warm.'),
      file: z.string().min(1).optional().describe('A file with one URL on each line.'),
      top: count.optional().describe('This many pages from the top of the ranking.'),
      interval: timeLimit.optional().describe('Time between runs. Unset: only at start.'),
      concurrency: count.max(256).default(4).describe('Pages built at once.'),
    })
    .optional()
    .describe('Pages to build at start, before visitors ask.'),
  admin: z
    .strictObject({
      listen: listenAddress.prefault('127.0.0.1:9090').describe('Where the dashboard and API listen.'),
      token: z.string().min(1).optional().describe('A bearer token. Required off loopback.'),
    })
    .refine((it) => it.token !== undefined || loopback.test(it.listen.host), {
      path: ['listen'],
      error: 'an admin listener off loopback needs admin.token',
    })
    .optional(),
  cluster: z
    .strictObject({
      redis: z
        .url({ protocol: /^rediss?$/, error: 'expected a URL such as redis://127.0.0.1:6379' })
        .describe('redis:// or, for TLS, rediss://, with user:password@ if needed.'),
      prefix: z.string().default('herdgate:').describe('Starts every Redis key and channel.'),
      ca: z.string().optional().describe('A PEM file of the authorities to trust for rediss://.'),
    })
    .optional(),
  tls: z
    .strictObject({
      cert: z.string().describe('A PEM file with the certificate chain.'),
      key: z.string().describe('A PEM file with the private key.'),
    })
    .optional()
    .describe('Makes `listen` speak HTTPS and HTTP/2.'),
  log: z
    .strictObject({
      level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
      access: z
        .union([z.boolean(), z.string().min(1)])
        .default(false)
        .describe('A line for each request: true for standard output, or a file.'),
    })
    .prefault({}),
})

/** Settings as written in the YAML file. */
export type ConfigInput = z.input<typeof configSchema>

/**
 * Checked settings, as plain data. Durations are milliseconds and sizes bytes. Once loaded, paths are
 * absolute, and `tls.cert`, `tls.key` and each `ca` hold the PEM text itself.
 */
export type Config = z.output<typeof configSchema>

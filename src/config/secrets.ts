import { withoutValues } from '../policy/target.js'
import type { Config } from './schema.js'

const HIDDEN = '(hidden)'

function withoutCredentials(url: string): string {
  const { protocol, host, pathname, search } = new URL(url)
  return `${protocol}//${host}${withoutValues(pathname + search)}`
}

/** A copy of the settings that is fit to print. */
export function withoutSecrets(config: Config): Config {
  const { origin, admin, cluster, tls, warm } = config
  return {
    ...config,
    origin: { ...origin, ca: origin.ca && HIDDEN },
    admin: admin && { ...admin, token: admin.token && HIDDEN },
    cluster: cluster && { ...cluster, redis: withoutCredentials(cluster.redis), ca: cluster.ca && HIDDEN },
    tls: tls && { cert: HIDDEN, key: HIDDEN },
    warm: warm && {
      ...warm,
      sitemap: warm.sitemap.map(withoutCredentials),
      urls: warm.urls.map(withoutCredentials),
    },
  }
}

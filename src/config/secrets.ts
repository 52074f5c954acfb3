import { withoutValues } from '../policy/target.js'
import type { Config } from './schema.js'

const HIDDEN = '(hidden)'

/** A URL with no user, password or parameter values. It may also be a path, or no URL at all. */
export function withoutCredentials(text: string): string {
  const url = URL.parse(text)
  return withoutValues(url?.host ? `${url.protocol}//${url.host}${url.pathname}${url.search}` : text)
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

import { hash } from 'node:crypto'
import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import { memoryShares } from '../config/shares.js'
import { sitesOf } from '../config/sites.js'
import type { Rules } from '../policy/rules.js'
import type { StorePolicy } from '../store/page.js'
import type { SiteStores } from '../store/site-stores.js'
import { VERSION } from '../version.js'

function policyOf(rules: Rules, { jitter, purgeGrace }: Config['cache']): StorePolicy {
  const digest = hash('sha1', JSON.stringify([VERSION, rules.source, jitter]), 'base64url').slice(0, 12)
  return { rules, jitter, purgeGrace, digest }
}

/** Gives each of the file's sites a store. */
export function configureStores(stores: SiteStores, config: Config, now: number): void {
  const settings = sitesOf(config).all.map((site) => ({
    name: site.name,
    hosts: site.hosts,
    policy: policyOf(rulesFor(site), config.cache),
    origins: site.origin.url.map((url) => (site.origin.root ? `${url} ${site.origin.root}` : url)),
  }))
  stores.follow(settings, memoryShares(config).pages, now)
}

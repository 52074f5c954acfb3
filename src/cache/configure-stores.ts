import { rulesFor } from '../config/presets.js'
import type { Config } from '../config/schema.js'
import { memoryShares } from '../config/shares.js'
import { sitesOf } from '../config/sites.js'
import type { Rules } from '../policy/rules.js'
import type { StorePolicy } from '../store/page.js'
import type { SiteStores } from '../store/site-stores.js'
import { policyDigest } from './policy-digest.js'

function policyOf(rules: Rules, { jitter, purgeGrace, directory }: Config['cache']): StorePolicy {
  return { rules, jitter, purgeGrace, digest: directory ? policyDigest(rules.source, jitter) : '' }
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

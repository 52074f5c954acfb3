import type { Purge } from '../herd/purge.js'
import type { Site } from './site.js'

/** Puts a purge in force in one member. Resolves with the number of pages that it concerns. */
export async function applyPurge(site: Site, purge: Purge): Promise<number> {
  const { flights, store, recent, hitForPass, clock, config } = site
  const { purgeGrace } = config.cache
  const now = clock.now()
  const swept = store.purge(purge, now)
  flights.purge(purge, now)
  site.throttle.record(purge, now)
  if (!purge.onlyVolatile && !purge.onlyId) {
    recent.addPurge(purge, now, purgeGrace)
    // What the owner has just published may be a page that could not be shared before.
    if (!purge.recurs) hitForPass.clear()
  }
  if (!purge.write) return swept

  const { address } = purge.write
  const pages = store.peek(address)
  recent.addWrite(purge.write, now)
  // Ends the shortcuts, which go by target.
  for (const page of new Map(pages.map((page) => [page.key.target, page])).values()) store.changed(page)
  // A count above zero sends a write on to the other machines, where the writer's next request may go.
  const isPurged =
    [{ address }, ...pages].some((labels) => recent.wasPurged(labels, now, purgeGrace)) ||
    // A page that is not in memory may have any tag.
    (pages.length === 0 && recent.wasAnyTagPurged(now, purgeGrace))
  return Math.max(await swept, Number(isPurged))
}

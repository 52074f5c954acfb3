import type { WallClock } from '../herd/clock.js'
import type { BackingStore, Copy } from '../herd/coordinator.js'
import { usableUntil } from '../herd/expiry.js'
import { headLead } from '../http/head-text.js'
import { encodeKey } from '../policy/key.js'
import { recoded } from '../policy/stored.js'
import { toGzip } from './compressor.js'
import { seal, unseal } from './envelope.js'
import type { Offer } from './forms.js'
import { Page, type StorePolicy } from './page.js'
import { type AnyRecord, migrated, RECORD_VERSION } from './record.js'
import type { SiteStores } from './site-stores.js'
import { variantOf } from './variants.js'

export function copyOf(page: Page, now: number, site: string | undefined): Copy {
  const { id, address, tags, volatile, compressible, purgedAt } = page
  const bytes = seal(page.record, page.renditions.identity.body, RECORD_VERSION)
  const { keys, variesOn, isError } = variantOf(page)
  const keepFor = usableUntil(page.expiry) - now
  return {
    id,
    site,
    address,
    tags,
    volatile,
    keys,
    age: now - page.receivedAt,
    keepFor,
    purgedAgo: purgedAt === undefined ? undefined : now - purgedAt,
    bytes,
    variesOn,
    isError,
    compressible,
  }
}

export function pageOf(
  { bytes, compressed, age, purgedAgo }: Copy,
  policy: StorePolicy,
  clock: WallClock,
): Page | undefined {
  const opened = unseal<AnyRecord>(bytes, RECORD_VERSION)
  const record = opened && migrated(opened.facts, policy.rules, clock.wall() - age)
  const page = record && Page.revive(record, opened.body, clock.now() - age, policy)
  if (page?.compressible && compressed) page.addCoding('gzip', compressed)
  if (purgedAgo !== undefined) page?.purgeSoftly(clock.now() - purgedAgo)
  return page
}

/** Undefined if a request's key alone cannot tell that the page is its own, or if `policy` would not store it. */
export function offerOf(copy: Copy, policy: StorePolicy, clock: WallClock): Offer | undefined {
  const page = copy.variesOn ? undefined : pageOf(copy, policy, clock)
  if (!page) return undefined
  const { key, status, receivedAt, bornAt, expiry, buildMs, bytes, isStatic, suitsBuyers } = page
  const { headers, body } = page.renditions.identity
  const [age, fresh] = [Math.ceil(receivedAt - bornAt), Math.floor(expiry.freshUntil - receivedAt)]
  return {
    terms: [policy.digest, encodeKey(key), status, age, fresh, buildMs, bytes, isStatic, suitsBuyers],
    bodyLength: body.length,
    plainLead: headLead(status, headers),
    gzipLead: page.compressible ? headLead(status, recoded(headers, 'gzip')) : '',
  }
}

/** A copy's `compressed`. It is gzip, which every browser and CDN takes. */
export async function compressedFrom(bytes: Uint8Array): Promise<Buffer | undefined> {
  const body = unseal(bytes, RECORD_VERSION)?.body
  const zipped = body && (await toGzip(body))
  return zipped && zipped.length < body.length ? zipped : undefined
}

/** Lets a hub keep its workers' pages in a store. */
export function backedBy(stores: SiteStores, clock: WallClock): BackingStore {
  return {
    get({ key, address, have }) {
      const site = stores.at(address)
      const page = site?.store.get(address).find((candidate) => variantOf(candidate).keys.includes(key))
      const now = clock.now()
      if (!page || have?.includes(page.id)) return undefined
      return now < usableUntil(page.expiry) ? copyOf(page, now, site?.name) : undefined
    },
    put(copy) {
      const store = copy.site === undefined ? stores.at(copy.address)?.store : stores.named(copy.site)
      const page = store && pageOf(copy, store.policy, clock)
      if (page) store.put(page)
    },
  }
}

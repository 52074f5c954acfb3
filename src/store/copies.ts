import type { WallClock } from '../herd/clock.js'
import type { BackingStore, Copy, Loan } from '../herd/coordinator.js'
import { usableUntil } from '../herd/expiry.js'
import { isIncompleteHtml } from '../policy/document.js'
import type { CacheRequest } from '../policy/request.js'
import { toGzip } from './compressor.js'
import { seal, unseal } from './envelope.js'
import { Page, type StorePolicy } from './page.js'
import { type AnyRecord, migrated, type PageRecord, RECORD_VERSION, type ZippedRecord } from './record.js'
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
  const zipped = page?.compressible && compressed && unseal(compressed, RECORD_VERSION)?.body
  if (zipped) page.addCoding('gzip', zipped)
  if (purgedAgo !== undefined) page?.purgeSoftly(clock.now() - purgedAgo)
  return page
}

/** `request` is the one that it is for. */
export function pageOnLoan(
  { bytes, age, term }: Loan,
  policy: StorePolicy,
  now: number,
  request: CacheRequest,
): Page | undefined {
  const opened = unseal<AnyRecord>(bytes, RECORD_VERSION)
  if (!opened || !('key' in opened.facts)) return undefined
  return Page.borrow(opened.facts, opened.body, term, now - age, policy, request)
}

/** A copy's `compressed`. It is gzip, which every browser and CDN takes. */
export async function compressedFrom(bytes: Uint8Array): Promise<Buffer | undefined> {
  const opened = unseal<PageRecord>(bytes, RECORD_VERSION)
  if (!opened) return undefined
  const { facts, body } = opened
  const zipped = await toGzip(body)
  const record: ZippedRecord = {
    ...facts,
    plain: { size: body.length, isIncompleteHtml: isIncompleteHtml(body) },
  }
  return zipped.length < body.length ? seal(record, zipped, RECORD_VERSION) : undefined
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

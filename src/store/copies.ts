import type { Clock } from '../herd/clock.js'
import type { Copy, Shelf } from '../herd/coordinator.js'
import { usableUntil } from '../herd/expiry.js'
import { keyOf } from '../policy/request.js'
import { seal, unseal } from './envelope.js'
import { Page, type PageRecord, type Terms } from './page.js'
import type { PageStore } from './page-store.js'

/** A member that has never seen the page asks for it without a Vary, and learns that from any variant. */
const keysOf = (page: Page) => [...new Set([page.key, keyOf(page.record)])]

export function copyOf(page: Page, now: number): Copy {
  const { id, address, tags, volatile } = page
  const bytes = seal(page.record, page.renditions.identity.body)
  const keepFor = usableUntil(page.expiry) - now
  return { id, address, tags, volatile, keys: keysOf(page), age: now - page.receivedAt, keepFor, bytes }
}

export function pageOf(copy: Copy, terms: Terms, now: number): Page | undefined {
  const opened = unseal<PageRecord>(copy.bytes)
  return opened && Page.revive(opened.facts, opened.body, now - copy.age, terms)
}

/** Lets a hub keep its workers' pages in a store. */
export function shelfOn(store: PageStore, clock: Clock): Shelf {
  return {
    get({ key, address, have }) {
      const page = store.get(address).find((candidate) => keysOf(candidate).includes(key))
      const now = clock.now()
      if (!page || have?.includes(page.id) || page.purgedAt !== undefined) return undefined
      return now < usableUntil(page.expiry) ? copyOf(page, now) : undefined
    },
    put(copy) {
      const page = pageOf(copy, store.terms, clock.now())
      if (page) store.put(page)
    },
  }
}

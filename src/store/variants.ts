import type { Copy } from '../herd/coordinator.js'
import { staleUntil } from '../herd/expiry.js'
import { baseOf, encodeKey, haveSameBase, namesIn } from '../policy/key.js'
import type { Page } from './page.js'

/** Copies of one address, over all schemes, ports, cookies and headers. */
export const MAX_VARIANTS = 64
/** Only the latest to come make way for new ones, so a flood of variants cannot evict a page (rule 7). */
const REPLACEABLE = 16

/** What tells a page from the others at its address, in memory and on disk. */
export type Variant = Pick<Copy, 'keys' | 'variesOn' | 'isError'>

export function variantOf({ key, status }: Page): Variant {
  // A member that has never seen the page asks for it without a Vary, and learns that from any variant.
  const keys = key.vary.length > 0 ? [encodeKey(key), encodeKey(baseOf(key))] : [encodeKey(key)]
  return { keys, variesOn: namesIn(key.vary).join(), isError: status !== 200 }
}

export function displaces(page: Variant, other: Variant, isOtherFresh: boolean): boolean {
  if (page.keys[0] === other.keys[0]) return true
  if (page.keys.at(-1) !== other.keys.at(-1)) return false
  // One visitor's error or redirect often has another Vary, and is no news of the others' pages.
  if (page.isError && !other.isError && isOtherFresh) return false
  // Variants chosen by an earlier Vary would hide those of the new one.
  return page.variesOn !== other.variesOn
}

/** Anyone can make as many of these as they like, and no browser's navigation asks for one. */
const isMadeToOrder = ({ key }: Page) => key.headers.some(([name]) => name === 'origin' || name === 'accept')

function leastUseful(pages: readonly Page[], now: number): Page | undefined {
  const latest = pages.slice(-REPLACEABLE)
  const expired = pages.find((page) => now >= staleUntil(page.expiry))
  return expired ?? latest.find(isMadeToOrder) ?? latest.find((page) => !page.demand) ?? latest[0]
}

/**
 * The variants of an address, oldest first, once `page` has joined them, and those that it displaces. Undefined
 * if a page from a later fetch is there already (rule 9).
 */
export function withVariant(
  present: readonly Page[],
  page: Page,
): { pages: Page[]; displaced: Page[] } | undefined {
  if (present.length === 0) return { pages: [page], displaced: [] }
  const variant = variantOf(page)
  const rivals = present.filter(
    (other) =>
      haveSameBase(page.key, other.key) &&
      displaces(variant, variantOf(other), page.receivedAt < other.expiry.freshUntil),
  )
  if (rivals.some((rival) => rival.id === page.id || rival.sentAt > page.sentAt)) return undefined
  const [replaced] = rivals
  if (replaced) {
    page.demand ??= replaced.demand
    const pages = present.map((other) => (other === replaced ? page : other))
    return { pages: pages.filter((other) => !rivals.includes(other)), displaced: rivals }
  }
  const evicted = present.length >= MAX_VARIANTS ? leastUseful(present, page.receivedAt) : undefined
  return {
    pages: [...present.filter((other) => other !== evicted), page],
    displaced: evicted ? [evicted] : [],
  }
}

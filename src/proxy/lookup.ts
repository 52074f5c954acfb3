import type { Ask } from '../policy/request.js'
import { varySignature } from '../policy/vary.js'
import type { Page } from '../store/page.js'
import type { Context } from './context.js'

/** The stored variant for this request, fresh or not, among the pages at its address. */
export function variantFor({ store }: Context, pages: readonly Page[], ask: Ask): Page | undefined {
  let signature: string | undefined
  for (const page of pages) {
    if (!page.isFor(ask)) continue
    if (page.varyNames.length > 0) {
      // All variants of one key share their Vary.
      signature ??= varySignature(ask, page.varyNames)
      if (page.record.varySignature !== signature) continue
    }
    if (page !== pages[0]) store.touch(page)
    return page
  }
  return undefined
}

export function storedUnder({ store }: Context, address: string, key: string): Page | undefined {
  return store.peek(address).find((page) => page.key === key)
}

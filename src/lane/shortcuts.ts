import { calmUntil } from '../herd/expiry.js'
import { detached } from '../policy/memo.js'
import type { Ask } from '../policy/request.js'
import type { Context } from '../proxy/context.js'
import type { Page } from '../store/page.js'
import type { Demand } from '../store/ranking.js'
import type { Wire } from '../store/rendition.js'
import type { PlainHead } from './recognise.js'

/** A hit as the gate last decided it. */
export interface Shortcut {
  readonly audience: string
  readonly page: Page
  readonly wire: Wire
  demand: Demand
  until: number
  /** For the same target and another audience. */
  next: Shortcut | undefined
}

/** A head is true for at most this long, so a shortcut that seems to have longer has seen the clock go back. */
const MAX_LIFE_MS = 1000
const MAX_AUDIENCES = 6

/**
 * Lets a request have the answer that the gate gave within this second to one of the same target and audience.
 * It decides nothing itself. A shortcut goes when its page changes in any way, so the store bounds their number.
 */
export class Shortcuts {
  readonly #byTarget = new Map<string, Shortcut>()
  readonly #context: Context

  constructor(context: Context) {
    this.#context = context
    const drop = (page: Page) => this.#byTarget.delete(page.record.target)
    context.store.watch({ retired: drop, recoded: drop, doubted: () => this.#byTarget.clear() })
  }

  /** Counts the hit, if there is one. */
  take(head: PlainHead, now: number): Shortcut | undefined {
    const shortcut = this.#find(head)
    if (!shortcut || now >= shortcut.until || now < shortcut.until - MAX_LIFE_MS) return undefined
    shortcut.demand.requests++
    this.#context.tally.answered('hit', 0)
    return shortcut
  }

  /** `wire` is of the page that the gate has just chosen for `ask`, and has its head ready. */
  leave(head: PlainHead, ask: Ask, page: Page, wire: Wire, now: number): void {
    const { audience } = head
    const { demand, expiry, buildMs, record } = page
    if (!audience || !demand || !page.checked || page.varyNames.length > 0 || ask.removedQuery) return
    const calm = calmUntil(expiry, buildMs, this.#context.config.cache.earlyRefresh)
    const until = Math.min(wire.until, calm)
    if (now >= until) return
    const known = this.#find(head)
    if (known) {
      known.until = until
      known.demand = demand
      return
    }
    const next = this.#byTarget.get(record.target)
    let others = 0
    for (let other = next; other; other = other.next)
      if (++others === MAX_AUDIENCES - 1) other.next = undefined
    this.#byTarget.set(detached(record.target), { audience, page, wire, demand, until, next })
  }

  #find({ audience, target }: PlainHead): Shortcut | undefined {
    let shortcut = audience ? this.#byTarget.get(target) : undefined
    while (shortcut && shortcut.audience !== audience) shortcut = shortcut.next
    return shortcut
  }
}

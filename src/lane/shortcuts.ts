import { calmUntil } from '../herd/expiry.js'
import { detached } from '../policy/memo.js'
import type { Context } from '../proxy/context.js'
import type { Page } from '../store/page.js'
import type { Demand } from '../store/ranking.js'
import type { Wire } from '../store/wire.js'
import { updateHead } from './prepared.js'
import type { PlainHead } from './recognise.js'

/** A hit as the gate decided it. */
interface Shortcut {
  readonly audience: string
  readonly page: Page
  readonly wire: Wire
  /** Until when the gate would do nothing but serve the page. */
  readonly calmUntil: number
  /** Until when it needs no renewal. */
  until: number
  demand: Demand
  /** For the same target and another audience. */
  next: Shortcut | undefined
}

/** A head with longer to live has seen the clock go back. */
const HEAD_LIFE_MS = 1000
/** For one target. Further ones go through the gate. */
const MAX_AUDIENCES = 8

/**
 * Gives a request the answer that the gate gave to one of the same target and audience, and decides nothing itself.
 * A target's shortcuts go when any page of it comes, goes or changes, so the store bounds their number.
 */
export class Shortcuts {
  readonly #byTarget = new Map<string, Shortcut>()
  readonly #context: Context

  constructor(context: Context) {
    this.#context = context
    const drop = (page: Page) => this.#byTarget.delete(page.record.target)
    context.store.watch({ added: drop, retired: drop, recoded: drop, doubted: () => this.#byTarget.clear() })
  }

  /** Counts the hit, if there is one, and makes its head true. */
  take({ audience, target }: PlainHead, now: number): Shortcut | undefined {
    let shortcut = audience ? this.#byTarget.get(target) : undefined
    while (shortcut && shortcut.audience !== audience) shortcut = shortcut.next
    if (!shortcut) return undefined
    const isCurrent =
      now < shortcut.until && now >= shortcut.until - HEAD_LIFE_MS && !shortcut.demand.isForgotten
    if (!isCurrent && !this.#renew(shortcut, now)) return undefined
    shortcut.demand.requests++
    shortcut.wire.used = true
    this.#context.tally.answered('hit', 0)
    return shortcut
  }

  /** Kept apart from each hit, for which every further object read is a miss in the processor's cache. */
  #renew(shortcut: Shortcut, now: number): boolean {
    const { page, wire } = shortcut
    if (now >= shortcut.calmUntil) return false
    updateHead(wire, page, now)
    shortcut.demand = this.#context.ranking.faded(shortcut.demand, now)
    shortcut.until = Math.min(wire.until, shortcut.calmUntil)
    return true
  }

  /** `wire` is of the page that the gate has just chosen for this request. */
  leave({ audience, target }: PlainHead, page: Page, wire: Wire, now: number): void {
    const { demand, expiry, buildMs, record } = page
    if (!audience || !demand || !page.checked || page.varyNames.length > 0 || target !== record.target) return
    const calm = calmUntil(expiry, buildMs, this.#context.config.cache.earlyRefresh)
    if (now >= calm) return
    const next = this.#byTarget.get(target)
    let audiences = 0
    for (let other = next; other; other = other.next) audiences++
    // With a key of its own, all that a hit reads lies close together in memory.
    if (audiences < MAX_AUDIENCES)
      this.#byTarget.set(detached(target), {
        audience,
        page,
        wire,
        calmUntil: calm,
        until: now,
        demand,
        next,
      })
  }
}

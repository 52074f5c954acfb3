import { phpMsOf } from '../cache/demand.js'
import type { Hit } from '../cache/lookup.js'
import type { Site } from '../cache/site.js'
import { detached } from '../memo.js'
import { STEP_MS, stepStart } from '../monitor/window.js'
import type { Page } from '../store/page.js'
import type { Demand } from '../store/ranking.js'
import { updateHead } from './prepared.js'
import type { PlainHead } from './recognise.js'
import type { Wire } from './wire.js'

/** A hit as `lookup` decided it. */
interface Shortcut {
  readonly keyTemplate: string
  readonly page: Page
  readonly wire: Wire
  readonly phpMs: number
  /** Until when `lookup` would decide the same. */
  readonly validUntil: number
  /** Until when it needs no renewal. */
  until: number
  demand: Demand
  /** Whether it has been taken since the store last asked. */
  used: boolean
  /** For the same target and another key. */
  next: Shortcut | undefined
}

/** For one target. Further ones are looked up each time. */
const MAX_KEYS = 8

function without(first: Shortcut | undefined, keyTemplate: string): Shortcut | undefined {
  if (!first || first.keyTemplate === keyTemplate) return first?.next
  first.next = without(first.next, keyTemplate)
  return first
}

/**
 * Gives a request the answer that `lookup` gave to one with the same key and codings, and decides nothing itself.
 * A target's shortcuts go when any page of it comes, goes or changes, so the store bounds their number.
 */
export class Shortcuts {
  readonly #byTarget = new Map<string, Shortcut>()
  readonly #site: Site

  constructor(site: Site) {
    this.#site = site
    const drop = (page: Page) => this.#byTarget.delete(page.key.target)
    site.store.watch({
      added: drop,
      retired: drop,
      changed: drop,
      invalidated: () => this.#byTarget.clear(),
      takeUse: (page) => this.#takeUse(page),
    })
  }

  /** Counts the hit, if there is one, and makes its head true. */
  take({ keyTemplate, target }: PlainHead, now: number): Shortcut | undefined {
    let shortcut = keyTemplate ? this.#byTarget.get(target) : undefined
    while (shortcut && shortcut.keyTemplate !== keyTemplate) shortcut = shortcut.next
    if (!shortcut) return undefined
    const isCurrent = now < shortcut.until && !shortcut.demand.isForgotten
    if (!isCurrent && !this.#renew(shortcut, now)) return undefined
    shortcut.demand.thisStep++
    shortcut.used = true
    this.#site.tally.hit('hit', shortcut.phpMs)
    return shortcut
  }

  add({ keyTemplate, target }: PlainHead, { page, validUntil }: Hit, wire: Wire, now: number): void {
    const { demand, key } = page
    if (!keyTemplate || !demand || !page.checked || now >= validUntil) return
    if (key.vary.length > 0 || target !== key.target) return
    // A file's shortcut lapses while its page stays, and the new one takes its place.
    const next = without(this.#byTarget.get(target), keyTemplate)
    let keys = 0
    for (let other = next; other; other = other.next) keys++
    if (keys >= MAX_KEYS) return
    // With a copy of the target as its key, all that a hit reads lies close together in memory.
    this.#byTarget.set(detached(target), {
      keyTemplate,
      page,
      wire,
      phpMs: phpMsOf(page),
      validUntil,
      until: now,
      demand,
      used: false,
      next,
    })
  }

  /** Kept apart from each hit, for which every further object read is a miss in the processor's cache. */
  #renew(shortcut: Shortcut, now: number): boolean {
    const { page, wire, validUntil } = shortcut
    if (now >= validUntil) return false
    updateHead(wire, page, now)
    shortcut.demand = this.#site.ranking.faded(shortcut.demand, now)
    shortcut.until = Math.min(wire.until, validUntil, stepStart(now) + STEP_MS)
    return true
  }

  #takeUse(page: Page): boolean {
    let used = false
    for (let shortcut = this.#byTarget.get(page.key.target); shortcut; shortcut = shortcut.next) {
      if (shortcut.page !== page) continue
      used ||= shortcut.used
      shortcut.used = false
    }
    return used
  }
}

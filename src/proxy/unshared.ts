import { LRUCache } from 'lru-cache'
import type { Failure } from '../herd/coordinator.js'

const REMEMBER_MS = { private: 10_000, large: 600_000 }
const MAX_BYTES = 4 * 2 ** 20

export interface Memory {
  kind: keyof typeof REMEMBER_MS
  /** Why the last answer was not stored. */
  reason: string
  until: number
}

/** Keys whose last answer could not be stored, so that later visitors do not queue for it (rules 8 and 10). */
export class Unshared {
  readonly #keys = new LRUCache<string, Memory>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, key) => key.length + 200,
  })

  remember(key: string, reason: string, now: number): void {
    const kind = reason === 'too-large' ? 'large' : 'private'
    this.#keys.set(key, { kind, reason, until: now + REMEMBER_MS[kind] })
  }

  recall(key: string, now: number): Memory | undefined {
    const memory = this.#keys.get(key)
    return memory && now < memory.until ? memory : undefined
  }

  /** Visitors of a failing page must go back through flights, which hold the herd. One never sent shows nothing. */
  failed(key: string, failure: Failure): void {
    if (failure.retryIn === undefined) this.forget(key)
  }

  forget(key: string): void {
    this.#keys.delete(key)
  }

  clear(): void {
    this.#keys.clear()
  }
}

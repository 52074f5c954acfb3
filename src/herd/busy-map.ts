/** A table must be left before it has met two minor collections, which in a worker come every few dozen requests. */
const LEAST_DELETIONS = 8

/**
 * A Map that lives long while its entries come and go with every request. Once V8 has moved a Map's table among the
 * old objects, it makes each later table there too, and all that those have ever held survives until a full
 * collection. So this one moves into a new Map now and then, which is young and leaves with the other garbage.
 */
export class BusyMap<Key, Value> {
  #entries = new Map<Key, Value>()
  #deletions = 0

  get size(): number {
    return this.#entries.size
  }

  has(key: Key): boolean {
    return this.#entries.has(key)
  }

  get(key: Key): Value | undefined {
    return this.#entries.get(key)
  }

  set(key: Key, value: Value): void {
    this.#entries.set(key, value)
  }

  delete(key: Key): boolean {
    const entries = this.#entries
    if (!entries.delete(key)) return false
    if (++this.#deletions < LEAST_DELETIONS + entries.size / 2) return true
    this.#deletions = 0
    this.#entries = new Map()
    for (const [kept, value] of entries) this.set(kept, value)
    return true
  }

  /** Deletes a value and returns it. */
  take(key: Key): Value | undefined {
    const value = this.get(key)
    this.delete(key)
    return value
  }

  /** Oldest first. Nothing may be set or deleted meanwhile. */
  keys(): IterableIterator<Key> {
    return this.#entries.keys()
  }

  values(): IterableIterator<Value> {
    return this.#entries.values()
  }

  entries(): IterableIterator<[Key, Value]> {
    return this.#entries.entries()
  }
}

/** The same for a Set. */
export class BusySet<T> extends BusyMap<T, true> {
  add(member: T): void {
    this.set(member, true)
  }

  get oldest(): T | undefined {
    return this.keys().next().value
  }
}

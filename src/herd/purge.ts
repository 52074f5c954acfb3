/** What a purge can know a stored value by. */
export interface Labels {
  /** For a page: host name and target, so both schemes and every port have the same address. */
  address: string
  id?: string
  tags?: readonly string[]
  /** Whether a visitor's write to the address invalidates it. */
  volatile?: boolean
}

export interface Purge {
  hard: boolean
  all?: boolean
  /** An address or prefix that starts with `/` is a target on every host. */
  addresses?: string[]
  prefixes?: string[]
  tags?: string[]
  /** Narrows the purge to one stored copy. */
  onlyId?: string
  /** Narrows the purge to volatile values. */
  onlyVolatile?: boolean
}

export function covers(purge: Purge, { address, id, tags, volatile }: Labels): boolean {
  if (purge.onlyId !== undefined && purge.onlyId !== id) return false
  if (purge.onlyVolatile && !volatile) return false
  if (purge.all || purge.tags?.some((tag) => tags?.includes(tag))) return true
  const subject = (pattern: string) => (pattern[0] === '/' ? address.slice(address.indexOf('/')) : address)
  return Boolean(
    purge.addresses?.some((exact) => subject(exact) === exact) ||
      purge.prefixes?.some((prefix) => subject(prefix).startsWith(prefix)),
  )
}

/** A place in a PurgeLog. */
export interface Mark {
  index: number
  next?: Mark & { purge: Purge; at: number }
}

/** Purges in order. Links only point forward, so an entry is freed once nobody holds an earlier mark. */
export class PurgeLog {
  end: Mark = { index: 0 }

  add(purge: Purge, at: number): void {
    this.end.next = { index: this.end.index + 1, purge, at }
    this.end = this.end.next
  }
}

/** Whether a purge made after `from`, and no later than `to`, covers `labels`. */
export function purgedSince(from: Mark, labels: Labels, to?: Mark): boolean {
  for (let mark = from; mark.next && mark.index < (to?.index ?? Infinity); mark = mark.next) {
    if (covers(mark.next.purge, labels)) return true
  }
  return false
}

/** Resolves, with the number of values that it covered, once the purge is in force for this listener. */
export type PurgeListener = (purge: Purge) => Promise<number>

export class PurgeListeners {
  readonly #listeners = new Set<PurgeListener>()

  /** Returns a function that stops listening. */
  add(listener: PurgeListener): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  /** Resolves with the most values that any listener lost. */
  async tell(purge: Purge): Promise<number> {
    return Math.max(0, ...(await Promise.all([...this.#listeners].map((listener) => listener(purge)))))
  }
}

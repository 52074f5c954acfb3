import type { Held } from './store.js'

interface Hold {
  readonly page: Held
  /** Each breaks its reader off. */
  readonly readers: Set<() => void>
  /** Tells the page's store of bytes that are taken, or with a negative number given back. */
  readonly charge: (bytes: number) => void
  /** 0 while the page is in the store, which counts it. */
  bytes: number
}

/** The pages that slow readers are being sent, and so keep in memory whether or not they are stored. */
export class Holds {
  readonly #all = new Map<Held, Hold>()
  /** Those that nothing else keeps, oldest first. */
  readonly #unstored = new Set<Hold>()
  readonly #onBreakOff: (readers: number) => void
  #bytes = 0
  #isTrimDue = false
  maxBytes = Infinity

  constructor(onBreakOff: (readers: number) => void) {
    this.#onBreakOff = onBreakOff
  }

  /** Call the result when the page has been sent, or its reader has gone. */
  add(page: Held, breakOff: () => void, charge: Hold['charge']): () => void {
    const hold = this.#all.get(page) ?? { page, readers: new Set(), charge, bytes: 0 }
    this.#all.set(page, hold)
    hold.readers.add(breakOff)
    if (!page.checked) this.noteUnstored(page)
    return () => {
      if (hold.readers.delete(breakOff) && hold.readers.size === 0) this.#end(hold)
    }
  }

  noteUnstored(page: Held): void {
    const hold = this.#all.get(page)
    if (!hold || hold.bytes > 0) return
    hold.bytes = page.bytes
    this.#unstored.add(hold)
    this.#bytes += hold.bytes
    hold.charge(hold.bytes)
    if (this.#bytes <= this.maxBytes || this.#isTrimDue) return
    this.#isTrimDue = true
    // The caller may be in the middle of a write to one of the readers.
    setImmediate(() => this.#trim())
  }

  #end(hold: Hold): void {
    this.#all.delete(hold.page)
    this.#unstored.delete(hold)
    this.#bytes -= hold.bytes
    hold.charge(-hold.bytes)
  }

  #trim(): void {
    this.#isTrimDue = false
    const readers: (() => void)[] = []
    for (const hold of this.#unstored) {
      if (this.#bytes <= this.maxBytes) break
      for (const reader of hold.readers) readers.push(reader)
      hold.readers.clear()
      this.#end(hold)
    }
    for (const breakOff of readers) breakOff()
    if (readers.length > 0) this.#onBreakOff(readers.length)
  }
}

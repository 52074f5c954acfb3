import type { Page } from './page.js'

/** Pages by a name that many may share. */
export class PageIndex {
  /** Most names have one page, which is not worth a set. */
  readonly #byName = new Map<string, Page | Set<Page>>()

  add(name: string, page: Page): void {
    const known = this.#byName.get(name)
    if (known instanceof Set) known.add(page)
    else this.#byName.set(name, known ? new Set([known, page]) : page)
  }

  delete(name: string, page: Page): void {
    const known = this.#byName.get(name)
    if (known instanceof Set ? known.delete(page) && known.size === 0 : known === page)
      this.#byName.delete(name)
  }

  count(name: string): number {
    const known = this.#byName.get(name)
    return known instanceof Set ? known.size : Number(known !== undefined)
  }

  addTo(pages: Page[], name: string): void {
    const known = this.#byName.get(name)
    if (known instanceof Set) for (const page of known) pages.push(page)
    else if (known) pages.push(known)
  }
}

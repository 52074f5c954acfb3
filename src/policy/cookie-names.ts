import { detached } from './memo.js'

/** Names beyond these are left out, and headers that have them are read cookie by cookie. */
const MAX_NAMES = 128
/** Such a name stands for itself in a pattern. */
const PLAIN_NAME = /^[\w-]{1,64}$/

/** A set of names that a whole Cookie header can be checked against in one step. */
export class CookieNames {
  readonly #names = new Set<string>()
  #pattern: RegExp | undefined

  add(name: string): void {
    if (this.#names.size === MAX_NAMES || this.#names.has(name) || !PLAIN_NAME.test(name)) return
    this.#names.add(detached(name))
    const cookie = `(?:${[...this.#names].join('|')})=[^;]*`
    this.#pattern = new RegExp(`^(?:${cookie}(?:; |$))+$`)
  }

  /** False for a header that is not written as browsers write it. */
  coverAll(header: string): boolean {
    return this.#pattern?.test(header) === true
  }
}

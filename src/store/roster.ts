/** It can be on one roster at a time. */
export interface Listed {
  /** Its index there, or -1. */
  position: number
}

/** A set that can be walked while it changes. In a large `Set`, each change misses the processor's cache a few times. */
export class Roster<T extends Listed> {
  readonly #members: (T | undefined)[] = []
  readonly #vacant: number[] = []

  get size(): number {
    return this.#members.length - this.#vacant.length
  }

  add(member: T): void {
    if (member.position >= 0) return
    member.position = this.#vacant.pop() ?? this.#members.length
    this.#members[member.position] = member
  }

  delete(member: T): void {
    if (member.position < 0) return
    this.#members[member.position] = undefined
    this.#vacant.push(member.position)
    member.position = -1
  }

  /** Gives all who are there from start to end, and perhaps some who come meanwhile. */
  *[Symbol.iterator](): Generator<T> {
    for (let at = 0, end = this.#members.length; at < end; at++) {
      const member = this.#members[at]
      if (member) yield member
    }
  }
}

/** It can be on one roster at a time. */
export interface Listed {
  /** Its index there, or -1. */
  position: number
}

/** A set that can be walked while it changes. Its members know their places, so a change needs no hashing and makes no garbage. */
export class Roster<T extends Listed> {
  readonly #members: (T | undefined)[] = []
  readonly #vacant: number[] = []

  get size(): number {
    return this.#members.length - this.#vacant.length
  }

  has(member: T): boolean {
    return member.position >= 0
  }

  add(member: T): void {
    if (this.has(member)) return
    member.position = this.#vacant.pop() ?? this.#members.length
    this.#members[member.position] = member
  }

  delete(member: T): boolean {
    if (!this.has(member)) return false
    this.#members[member.position] = undefined
    this.#vacant.push(member.position)
    member.position = -1
    return true
  }

  /** Gives all who are there from start to end, and perhaps some who come meanwhile. */
  *[Symbol.iterator](): Generator<T> {
    for (let at = 0, end = this.#members.length; at < end; at++) {
      const member = this.#members[at]
      if (member) yield member
    }
  }
}

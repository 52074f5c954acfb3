/**
 * A set of few members that come and go at a high rate, in no order. Not a Set or a Map: a long-lived one makes each
 * new table among the old objects, and at this turnover that alone keeps the garbage collector marking.
 */
export class ShortSet<T> {
  readonly #members: T[] = []

  get size(): number {
    return this.#members.length
  }

  /** A copy, so that they can be deleted meanwhile. */
  all(): T[] {
    return [...this.#members]
  }

  find(isWanted: (member: T) => boolean): T | undefined {
    return this.#members.find(isWanted)
  }

  /** It must not be a member yet. */
  add(member: T): void {
    this.#members.push(member)
  }

  pop(): T | undefined {
    return this.#members.pop()
  }

  delete(member: T): void {
    const members = this.#members
    const at = members.indexOf(member)
    if (at < 0) return
    members[at] = members.at(-1) as T
    members.pop()
  }
}

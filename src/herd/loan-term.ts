/**
 * The time for which lent bytes are intact: until their buffer is next read into, which is after the microtasks have
 * run. Whoever sends or copies them checks it, so that one wait too many fails a request and leaks no other page.
 */
export class LoanTerm {
  #isOver = false

  end(): void {
    this.#isOver = true
  }

  check(): void {
    if (this.#isOver) throw new Error('lent bytes were used after they had been overwritten')
  }
}

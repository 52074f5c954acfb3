/** The time for which the bytes of loans that came together are intact. */
export class LoanTerm {
  /** Unset once it is over. */
  #actions: (() => void)[] | undefined = []

  /** Whoever reads the bytes calls this, so that one wait too many fails a request and leaks no other page. */
  check(): void {
    if (!this.#actions) throw new Error('lent bytes were used after their term')
  }

  /** Writes are cheaper in a row, and wake a client that reads many sockets only once. */
  beforeEnd(action: () => void): void {
    this.check()
    this.#actions?.push(action)
  }

  end(): void {
    for (const action of this.#actions ?? []) action()
    this.#actions = undefined
  }
}

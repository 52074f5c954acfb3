/** The time for which the bytes of loans that came together are intact. */
export class LoanTerm {
  readonly #actions: (() => void)[] = []

  /** Writes are cheaper in a row, and wake a client that reads many sockets only once. */
  beforeEnd(action: () => void): void {
    this.#actions.push(action)
  }

  end(): void {
    for (const action of this.#actions) action()
  }
}

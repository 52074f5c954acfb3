// A worker's loans from the primary. Those of one turn of the event loop go as one message each way.
import { allocated } from '../garbage.js'
import { BusyMap } from '../herd/busy-map.js'
import type { Lender, LoanRequest, OnLoan } from '../herd/coordinator.js'
import { LoanTerm } from '../herd/loan-term.js'

export type AskedLoan = [id: number, key: string, address: string, site: string, takesGzip: boolean]
/** Their bytes follow one another in one buffer. The size is 0 if there is none. */
export type SentLoan = [id: number, age: number, size: number]

export class Borrower {
  readonly #send: (asked: AskedLoan[]) => void
  readonly #waiting = new BusyMap<number, OnLoan>()
  #unsent: AskedLoan[] = []
  #lastId = 0

  constructor(send: (asked: AskedLoan[]) => void) {
    this.#send = send
  }

  ask({ key, address, site, takesGzip }: LoanRequest, onLoan: OnLoan): void {
    const id = ++this.#lastId
    if (this.#unsent.push([id, key, address, site, takesGzip]) === 1) setImmediate(this.#flush)
    this.#waiting.set(id, onLoan)
  }

  receive(loans: SentLoan[], bytes: Buffer): void {
    allocated(bytes.length)
    const term = new LoanTerm()
    let start = 0
    for (const [id, age, size] of loans) {
      const loan = size > 0 ? { age, bytes: bytes.subarray(start, start + size), term } : undefined
      this.#waiting.take(id)?.(loan)
      start += size
    }
    term.end()
  }

  readonly #flush = (): void => {
    this.#send(this.#unsent)
    this.#unsent = []
  }
}

/** The primary's end. */
export function lendTo(lender: Lender, send: (loans: SentLoan[], bytes: Buffer) => void) {
  const loans: SentLoan[] = []
  const parts: Uint8Array[] = []
  // Their buffer is not read into before the microtasks have run. The worker verifies each one's checksum and key.
  function flush(): void {
    const bytes = Buffer.concat(parts.splice(0))
    allocated(bytes.length)
    send(loans.splice(0), bytes)
  }
  function lend([id, key, address, site, takesGzip]: AskedLoan): void {
    const onLoan: OnLoan = (loan) => {
      if (loan) parts.push(loan.bytes)
      // By then the others that have come together are there too.
      if (loans.push([id, loan?.age ?? 0, loan?.bytes.length ?? 0]) === 1) queueMicrotask(flush)
    }
    if (!lender.lend?.({ key, address, site, takesGzip }, onLoan)) onLoan(undefined)
  }
  return (asked: AskedLoan[]): void => asked.forEach(lend)
}

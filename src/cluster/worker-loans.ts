// A worker's loans from the primary. Those of one turn of the event loop go as one message each way.
import { allocated } from '../garbage.js'
import { BusyMap } from '../herd/busy-map.js'
import type { Lender, Loan, LoanRequest } from '../herd/coordinator.js'
import { LoanTerm } from '../herd/loan-term.js'

export type AskedLoan = [id: number, key: string, address: string, site: string, takesGzip: boolean]
/** Their bytes follow one another in one buffer. The size is 0 if there is none. */
export type SentLoan = [id: number, age: number, size: number]

/** A message's bytes are never overwritten. */
const ENDLESS = new LoanTerm()

export class Borrower {
  readonly #send: (asked: AskedLoan[]) => void
  readonly #waiting = new BusyMap<number, (loan: Loan | undefined) => void>()
  #unsent: AskedLoan[] = []
  #lastId = 0

  constructor(send: (asked: AskedLoan[]) => void) {
    this.#send = send
  }

  ask({ key, address, site, takesGzip }: LoanRequest): Promise<Loan | undefined> {
    const id = ++this.#lastId
    if (this.#unsent.push([id, key, address, site, takesGzip]) === 1) setImmediate(this.#flush)
    return new Promise((resolve) => this.#waiting.set(id, resolve))
  }

  receive(loans: SentLoan[], bytes: Buffer): void {
    allocated(bytes.length)
    let start = 0
    for (const [id, age, size] of loans) {
      const loan = size > 0 ? { age, bytes: bytes.subarray(start, start + size), term: ENDLESS } : undefined
      this.#waiting.take(id)?.(loan)
      start += size
    }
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
  // They are copied within their term. The worker verifies each one's checksum and key.
  function flush(): void {
    const bytes = Buffer.concat(parts.splice(0))
    allocated(bytes.length)
    send(loans.splice(0), bytes)
  }
  async function lend([id, key, address, site, takesGzip]: AskedLoan): Promise<void> {
    const loan = await lender.lend?.({ key, address, site, takesGzip })
    if (loan) parts.push(loan.bytes)
    // By then the others that have come together are there too.
    if (loans.push([id, loan?.age ?? 0, loan?.bytes.length ?? 0]) === 1) queueMicrotask(flush)
  }
  return (asked: AskedLoan[]): void => asked.forEach(lend)
}

import type { Clock } from '../herd/clock.js'
import type { Wanted } from './calls.js'
import type { Found } from './replies.js'

/** A disk that takes longer is no quicker than the origin. */
const READ_PATIENCE_MS = 2000
const MAX_BATCH = 256

export type OnReply = (found: Found | undefined) => void

/** Calls `onReply` for each in turn. It must not reject, and may end early: the rest are then asked for again. */
type ReadBatch = (wanted: Wanted[], onReply: OnReply) => Promise<void>

interface Read {
  wanted: Wanted
  askedAt: number
  onReply: OnReply
}

/** Sends the reads of one turn of the event loop together, a batch at a time. */
export class ReadQueue {
  readonly #read: ReadBatch
  readonly #clock: Clock
  #waiting: Read[] = []
  /** How many of them have had their replies. */
  #answered = 0
  #isBusy = false
  #isStalled = false

  constructor(read: ReadBatch, clock: Clock) {
    this.#read = read
    this.#clock = clock
  }

  get isStalled(): boolean {
    return this.#isStalled
  }

  /** Not while the disk is stalled. */
  add(wanted: Wanted, onReply: OnReply): void {
    if (!this.#isBusy) setImmediate(this.#readBatch)
    this.#isBusy = true
    this.#waiting.push({ wanted, onReply, askedAt: this.#clock.now() })
  }

  readonly #readBatch = async (): Promise<void> => {
    const batch = this.#waiting.slice(0, MAX_BATCH)
    const patience = (batch[0] as Read).askedAt + READ_PATIENCE_MS - this.#clock.now()
    const cancel = this.#clock.after(Math.max(0, patience), () => this.#giveUp())
    await this.#read(
      batch.map(({ wanted }) => wanted),
      (found) => this.#waiting[this.#answered++]?.onReply(found),
    )
    cancel()
    this.#waiting = this.#waiting.slice(this.#answered)
    this.#answered = 0
    this.#isStalled = false
    this.#isBusy = this.#waiting.length > 0
    if (this.#isBusy) setImmediate(this.#readBatch)
  }

  #giveUp(): void {
    this.#isStalled = true
    for (const { onReply } of this.#waiting.splice(0).slice(this.#answered)) onReply(undefined)
  }
}

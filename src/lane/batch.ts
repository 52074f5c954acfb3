export interface Sender {
  flush(): void
}

const PAUSE_MS = Number(process.env.PM ?? 0.05)
/** With fewer connections, all of their clients could be waiting for the pause to end. */
const MIN_CONNECTIONS = 32
/** A pause that gathers fewer hits was in vain, and a turn that has `AMPLE` needs none. */
const WORTHWHILE = 4
const AMPLE = Number(process.env.AM ?? 20)
const TURNS_BETWEEN_TRIALS = 256

const nothing = new Int32Array(new SharedArrayBuffer(4))

/**
 * The hits of one turn of the event loop, which are written once every socket that was ready has been read.
 * Lookups and writes each run faster in a row, since neither then drives the other out of the processor's caches.
 *
 * Under tens of thousands of hits a second, being woken for every few costs a fifth of the CPU. So after a small
 * batch the process pauses to let the next one gather, as a network card holds back its interrupts.
 */
export class Batch {
  #due: Sender[] = []
  #paused = false
  #turnsToTrial = TURNS_BETWEEN_TRIALS

  constructor(
    private readonly connections: { readonly size: number },
    private readonly pause = () => void Atomics.wait(nothing, 0, 0, PAUSE_MS),
  ) {}

  add(sender: Sender): void {
    if (this.#due.push(sender) === 1) setImmediate(this.#flush)
  }

  readonly #flush = (): void => {
    const due = this.#due
    this.#due = []
    for (const sender of due) sender.flush()
    if (this.#paused && due.length < WORTHWHILE) this.#turnsToTrial = TURNS_BETWEEN_TRIALS
    else if (this.#turnsToTrial > 0) this.#turnsToTrial--
    this.#paused = this.#turnsToTrial === 0 && due.length < AMPLE && this.connections.size >= MIN_CONNECTIONS
    if (this.#paused) this.pause()
  }
}

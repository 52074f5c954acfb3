import { LRUCache } from 'lru-cache'

/** To be called once, when a request ends. `ms` is unset if its time says nothing of the origin's speed. */
export type Watch = (kind: string, ms: number | undefined) => void

interface Sample {
  kind: string
  ms: number
  /** Requests at the origin when it started, itself among them. */
  concurrency: number
}

/** Requests that started one after another under one cap. They are chosen as they start, since the quickest end first. */
interface Round {
  pending: number
  samples: Sample[]
}

/** What some samples come to. `slowdown` is their time over the least that their kinds have ever taken. */
interface Reading {
  concurrency: number
  slowdown: number
  /** The standard error of `slowdown`, as a share of it. */
  error: number
}

const MIN_SAMPLES = 12
/** A round does not wait for the last few, which may be an export or a hung request. */
const STRAGGLERS = 0.1
const MAX_KINDS = 256
/** Below this, the clock's grain and the network's jitter would look like a queue. */
const LEAST_MS = 5
/** Times must fall by this share at least, and by this many standard errors, to show that there was a queue. */
const LEAST_FALL = 0.15
const LEAST_ERRORS = 3
/** The gap between trials doubles up to this, so that a wrong idea of the origin's speed cannot hide a queue for long. */
const MAX_ROUNDS_BETWEEN_TRIALS = 32
const LEAST_CAP = 2

/** A little over the workers, so that none is idle while the next request is on its way. */
const withHeadroom = (workers: number) => Math.ceil(workers * 1.2 + 0.5)

const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

/**
 * Finds how many requests the origin works on at once, from its response times.
 *
 * Longer times can mean a queue inside the origin, or only that it is slow. So the cap is never lowered on them
 * alone. A trial cuts it for one round of requests: if times fall there was a queue, and by how much they fall
 * tells the number of workers. If they do not, the origin is slow, and the cap goes back.
 */
export class CapFinder {
  cap: number
  #ceiling: number
  readonly #leastMs = new LRUCache<string, number>({ max: MAX_KINDS })
  #round: Round = { pending: 0, samples: [] }
  /** The slowdown when nothing queues. */
  #unqueued = 1
  #trial: { before: Sample[]; capIfNoQueue: number } | undefined
  #roundsBetweenTrials = 2
  #roundsSinceTrial = 0

  constructor(ceiling: number) {
    this.cap = ceiling
    this.#ceiling = ceiling
  }

  /** Whether nothing has shown yet that the origin has fewer workers than the ceiling. */
  get isGuessing(): boolean {
    return this.cap === this.#ceiling
  }

  setCeiling(ceiling: number): void {
    this.#ceiling = ceiling
    this.cap = Math.min(this.cap, ceiling)
  }

  /** Call as a request starts, with the number at the origin. */
  watch(concurrency: number): Watch {
    const current = this.#round
    const round =
      current.pending + current.samples.length < Math.max(MIN_SAMPLES, concurrency) ? current : undefined
    if (round) round.pending++
    return (kind, took) => {
      if (round) round.pending--
      if (took === undefined) return
      const ms = Math.max(took, LEAST_MS)
      if (ms < (this.#leastMs.get(kind) ?? Infinity)) this.#leastMs.set(kind, ms)
      if (round !== this.#round) return
      const count = round.samples.push({ kind, ms, concurrency })
      if (count >= MIN_SAMPLES * (1 - STRAGGLERS) && round.pending <= count * STRAGGLERS)
        this.#endRound(round.samples)
    }
  }

  #read(samples: Sample[]): Reading {
    const leastOf = ({ kind, ms }: Sample) => this.#leastMs.peek(kind) ?? ms
    const ratios = samples.map((sample) => sample.ms / leastOf(sample))
    const usual = mean(ratios)
    return {
      concurrency: mean(samples.map(({ concurrency }) => concurrency)),
      slowdown: mean(samples.map(({ ms }) => ms)) / mean(samples.map(leastOf)),
      error: Math.sqrt(mean(ratios.map((ratio) => (ratio - usual) ** 2)) / samples.length) / usual,
    }
  }

  #endRound(samples: Sample[]): void {
    const reading = this.#read(samples)
    this.#round = { pending: 0, samples: [] }
    if (this.#trial)
      this.#endTrial(samples, reading, this.#read(this.#trial.before), this.#trial.capIfNoQueue)
    else this.#adjust(samples, reading)
  }

  #adjust(samples: Sample[], { concurrency, slowdown }: Reading): void {
    this.#unqueued = Math.min(this.#unqueued, slowdown)
    // Little's law: of the requests at the origin, this many were being worked on.
    const wanted = withHeadroom((concurrency * this.#unqueued) / slowdown)
    const isBusy = concurrency > LEAST_CAP * 2 || concurrency >= this.cap * 0.8
    const isDue = isBusy && ++this.#roundsSinceTrial >= this.#roundsBetweenTrials
    const trialCap = Math.max(concurrency / 4, Math.min(concurrency / 2, wanted))
    if (wanted < concurrency * 0.8 || isDue) this.#startTrial(samples, trialCap, this.cap)
    else if (wanted > this.cap) this.#setCap(wanted)
  }

  #startTrial(before: Sample[], cap: number, capIfNoQueue: number): void {
    this.#trial = { before, capIfNoQueue }
    this.#roundsSinceTrial = 0
    this.#roundsBetweenTrials = Math.min(MAX_ROUNDS_BETWEEN_TRIALS, this.#roundsBetweenTrials * 2)
    this.cap = Math.max(1, Math.round(cap))
  }

  #endTrial(samples: Sample[], after: Reading, before: Reading, capIfNoQueue: number): void {
    this.#trial = undefined
    const kept = after.slowdown / before.slowdown
    const workers = before.concurrency * kept
    const hadQueue =
      1 - kept > Math.max(LEAST_FALL, Math.hypot(after.error, before.error) * kept * LEAST_ERRORS)
    // Times that fell as far as the cap did show only that there are no more workers than that.
    if (hadQueue && workers < after.concurrency * 1.2 && after.concurrency > LEAST_CAP) {
      this.#startTrial(samples, after.concurrency / 2, withHeadroom(after.concurrency))
      return
    }
    this.#unqueued = after.slowdown
    this.#setCap(hadQueue ? withHeadroom(workers) : capIfNoQueue)
  }

  #setCap(cap: number): void {
    this.cap = Math.min(this.#ceiling, Math.max(LEAST_CAP, cap))
  }
}

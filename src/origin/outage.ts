import { backoffDelay } from '../herd/backoff.js'
import type { Clock } from '../herd/clock.js'
import type { Failure } from '../herd/coordinator.js'

/** Failures of this many different pages, with no success between, are an outage and not a broken page. */
const FAILED_PAGES = 10
const MAX_PROBE_GAP_MS = 1000
const MAX_REMEMBERED_PAGES = 1000

interface Candidate {
  address: string
  answer(refusal: Failure | undefined): void
}

/**
 * While the whole origin fails, lets one shared fetch through at a time, with growing gaps.
 * A visitor with nothing to fall back on waits for the next probe, and may be it.
 */
export class Outage {
  readonly #failedPages = new Set<string>()
  readonly #clock: Clock
  readonly #onChange: (down: boolean) => void
  #candidates: Candidate[] = []
  /** Those who were waiting when the current probe left. They hear its outcome, or are refused at the next. */
  #passedOver: Candidate[] = []
  /** The latest failure, while the origin counts as down. */
  #failure: Failure | undefined
  #probes = 0
  #probeIsDue = false
  #cancelTimer: (() => void) | undefined

  constructor(clock: Clock, onChange: (down: boolean) => void) {
    this.#clock = clock
    this.#onChange = onChange
  }

  get down(): boolean {
    return this.#failure !== undefined
  }

  /** Resolves with the failure to report in place of a fetch, or with undefined to go ahead. */
  async admit(address: string, isCovered: (failure: Failure) => boolean): Promise<Failure | undefined> {
    if (!this.#failure) return undefined
    if (this.#probeIsDue) return void this.#scheduleProbe()
    if (isCovered(this.#failure)) return this.#refusal(this.#failure)
    return new Promise((answer) => this.#candidates.push({ address, answer }))
  }

  failed(address: string, failure: Failure): void {
    if (this.#failedPages.size < MAX_REMEMBERED_PAGES) this.#failedPages.add(address)
    if (this.#failedPages.size < FAILED_PAGES) return
    const wasDown = this.down
    this.#failure = failure
    if (wasDown) return
    this.#scheduleProbe()
    this.#onChange(true)
  }

  succeeded(): void {
    if (this.#failedPages.size === 0) return
    this.#failedPages.clear()
    if (!this.#failure) return
    this.#failure = undefined
    this.#probes = 0
    this.#onChange(false)
    this.stop()
  }

  /** Lets all who wait go ahead. */
  stop(): void {
    this.#cancelTimer?.()
    for (const { answer } of [...this.#passedOver.splice(0), ...this.#candidates.splice(0)]) answer(undefined)
  }

  #refusal(failure: Failure): Failure {
    return { ...failure, reason: 'origin-down', retryIn: MAX_PROBE_GAP_MS }
  }

  #scheduleProbe(): void {
    this.#probeIsDue = false
    this.#cancelTimer = this.#clock.after(backoffDelay(this.#probes++, MAX_PROBE_GAP_MS), () => this.#probe())
  }

  #probe(): void {
    for (const { answer } of this.#passedOver) answer(this.#failure && this.#refusal(this.#failure))
    // A page that has not failed yet says more about the origin than one that may just be broken.
    const probe =
      this.#candidates.find(({ address }) => !this.#failedPages.has(address)) ?? this.#candidates[0]
    this.#passedOver = this.#candidates.filter((candidate) => candidate !== probe)
    this.#candidates = []
    this.#probeIsDue = true
    if (!probe) return
    this.#scheduleProbe()
    probe.answer(undefined)
  }
}

import type { Writable } from 'node:stream'
import { allocated } from '../garbage.js'
import type { Allocation } from '../herd/budget.js'
import type { Clock } from '../herd/clock.js'
import type { Failure } from '../herd/coordinator.js'

export const CUT_SHORT: Failure = { status: 502, reason: 'origin-broke', responded: true }

/** Where a body's bytes come from. */
export interface Source {
  resume(): void
  abort(): void
}

export type KeepingEnd = 'refused' | 'cut' | 'disapproved'

/** Collects a whole body, for the store. */
interface Keeper {
  /** Asked before each part is kept. False ends the keeping. */
  admit(bytes: number): boolean
  /** Asked at the end. False breaks off those who are reading, so that it does not look complete to them. */
  approves(chunks: readonly Buffer[]): boolean
  /** Called once: with the whole body, or with why there is none. */
  done(outcome: readonly Buffer[] | KeepingEnd): void
  /** Once the keeping has ended, it counts the kept bytes for as long as readers need them. */
  holder: Holder
}

interface Holder {
  hold(held: { bytes: number }, breakOff: () => void): () => void
}

/** How far the source may run ahead of the slowest reader, once the body is not being kept. */
const WINDOW_BYTES = 128 * 1024

/** One client's place in a body. */
export class Reader {
  readonly #queue: Buffer[]
  /** Unset once it is closed: a kept-alive connection remembers its last response, and must not keep the body. */
  #body: Body | undefined
  #sink: Writable | undefined
  #onCut: (() => void) | undefined
  #blocked = false
  #isCut = false
  /** Bytes that wait for the sink, and bytes that it has been given. */
  queued: number
  sent = 0

  constructor(body: Body, received: readonly Buffer[]) {
    this.#body = body
    this.#queue = [...received]
    this.queued = body.size
  }

  /** `onCut` must leave the sink's far end in no doubt that the body is incomplete. */
  pipe(sink: Writable, onCut: () => void): void {
    if (this.#isCut) {
      onCut()
      return
    }
    this.#sink = sink
    this.#onCut = onCut
    sink.on('drain', () => {
      this.#blocked = false
      this.flush()
      this.#body?.readerMoved()
    })
    sink.once('close', () => this.close())
    this.flush()
    this.#body?.readerMoved()
  }

  close(): void {
    const body = this.#body
    this.#sink = undefined
    this.#body = undefined
    this.#queue.length = 0
    body?.readerLeft(this)
  }

  add(chunk: Buffer): void {
    this.#queue.push(chunk)
    this.queued += chunk.length
    this.flush()
  }

  flush(): void {
    const sink = this.#sink
    const body = this.#body
    if (!sink || !body) return
    while (!this.#blocked && this.#queue.length > 0) {
      const chunk = this.#queue.shift() as Buffer
      this.queued -= chunk.length
      this.sent += chunk.length
      this.#blocked = !sink.write(chunk)
    }
    const { state } = body
    if (state === 'arriving' || (state === 'whole' && this.#queue.length > 0)) return
    if (state === 'cut') this.cut()
    else {
      this.close()
      sink.end()
    }
  }

  cut(): void {
    this.#isCut = true
    this.close()
    this.#onCut?.()
  }
}

/**
 * A response body on its way from the origin to any number of readers, each at its own pace.
 *
 * Readers can join from its start while it is being kept, and otherwise until `release` takes effect. After
 * that it obeys the slowest reader and ends with the last.
 */
export class Body {
  state: 'arriving' | 'whole' | 'cut' = 'arriving'
  size = 0
  readonly #readers = new Set<Reader>()
  readonly #source: Source
  /** Everything so far. Unset once readers can no longer join. */
  #received: Buffer[] | undefined = []
  #keeper: Keeper | undefined
  #holder: Holder | undefined
  #releaseHold: (() => void) | undefined
  #onBegun: (() => void) | undefined
  #onRest: (() => void) | undefined
  #readAhead: Allocation | undefined
  #deadline: { clock: Clock; ms: number; cancel?: () => void } | undefined
  #released = false
  #paused = false

  constructor(source: Source) {
    this.#source = source
  }

  static of(bytes: Buffer): Body {
    const body = new Body({ resume() {}, abort() {} })
    body.push(bytes)
    body.end('whole')
    return body
  }

  /** All of it, if it has all arrived and is still at hand. */
  get whole(): Buffer | undefined {
    if (this.state !== 'whole' || !this.#received) return undefined
    if (this.#received.length !== 1) this.#received = [Buffer.concat(this.#received)]
    return this.#received[0]
  }

  /** False asks the source to pause until it is resumed. */
  push(chunk: Buffer): boolean {
    this.size += chunk.length
    allocated(chunk.length)
    if (this.#keeper && !this.#keeper.admit(chunk.length)) this.#stopKeeping('refused')
    this.#received?.push(chunk)
    for (const reader of this.#readers) reader.add(chunk)
    this.#paused = this.#isCongested()
    this.#onBegun?.()
    if (this.#paused) this.#onRest?.()
    return !this.#paused
  }

  end(state: 'whole' | 'cut'): void {
    if (this.state !== 'arriving') return
    this.state = state
    this.#watchUnread()
    this.#finishKeeping()
    for (const reader of this.#readers) reader.flush()
    this.#onBegun?.()
    this.#onRest?.()
  }

  /** Waits for the first byte, or the end. */
  async begun(): Promise<void> {
    if (this.state !== 'arriving' || this.size > 0) return
    await new Promise<void>((resolve) => {
      this.#onBegun = resolve
    })
    this.#onBegun = undefined
  }

  /**
   * Waits up to `ms` for the end. Most bodies make it, and can then be sent in one write, or replaced by an
   * error or a stale copy if they turn out to be cut short.
   */
  async linger(clock: Clock, ms: number): Promise<void> {
    if (this.state !== 'arriving' || this.#paused) return
    let cancelTimer = () => {}
    await new Promise<void>((resolve) => {
      this.#onRest = resolve
      cancelTimer = clock.after(ms, resolve)
    })
    cancelTimer()
  }

  /** Must be called before `release`. */
  keep(keeper: Keeper): void {
    this.#keeper = keeper
    if (!keeper.admit(this.size)) this.#stopKeeping('refused')
    else if (this.state === 'arriving') this.readerMoved()
    else this.#finishKeeping()
  }

  /** Lets the source run ahead of a slow reader as far as `room` can grow, which frees the origin (rule 16). */
  readAhead(room: Allocation): void {
    this.#readAhead = room
    this.readerMoved()
  }

  /** Breaks off once it has had no reader for `ms`, however steadily it arrives (rule 9). */
  limitUnread(clock: Clock, ms: number): void {
    this.#deadline = { clock, ms }
    this.#watchUnread()
  }

  /** Undefined if the start of the body is gone. */
  reader(): Reader | undefined {
    if (!this.#received) return undefined
    const reader = new Reader(this, this.#received)
    this.#readers.add(reader)
    this.#holdForReaders()
    this.#watchUnread()
    return reader
  }

  /** Leaves the rest of this turn of the event loop for readers to join. */
  release(): void {
    if (this.state !== 'arriving') return
    setImmediate(() => {
      this.#released = true
      this.#letGo()
    })
  }

  /** Breaks off the readers who are holding up others, and returns how many they were. */
  dropLaggards(): number {
    const laggards = [...this.#readers].filter((reader) => reader.queued > WINDOW_BYTES)
    if (laggards.length === this.#readers.size) return 0
    for (const reader of laggards) reader.cut()
    return laggards.length
  }

  readerMoved(): void {
    if (this.#isCongested()) return
    // What waits now fits in the window, or is counted as read ahead.
    if (this.state === 'arriving') this.#free()
    if (!this.#paused) return
    this.#paused = false
    this.#source.resume()
  }

  readerLeft(reader: Reader): void {
    if (!this.#readers.delete(reader)) return
    if (this.#readers.size === 0) {
      this.#free()
      this.#readAhead?.resize(0)
    }
    this.#watchUnread()
    this.#letGo()
  }

  #dropReaders(): void {
    for (const reader of this.#readers) reader.cut()
  }

  #holdForReaders(): void {
    if (this.#readers.size === 0 || this.size === 0) return
    this.#releaseHold ??= this.#holder?.hold({ bytes: this.size }, () => this.#dropReaders())
  }

  #free(): void {
    this.#releaseHold?.()
    this.#releaseHold = undefined
  }

  #watchUnread(): void {
    const deadline = this.#deadline
    if (!deadline) return
    deadline.cancel?.()
    const isUnread = this.state === 'arriving' && this.#readers.size === 0
    deadline.cancel = isUnread ? deadline.clock.after(deadline.ms, () => this.#source.abort()) : undefined
  }

  #finishKeeping(): void {
    const chunks = this.state === 'whole' ? this.#received : undefined
    if (!chunks) this.#stopKeeping('cut')
    else if (this.#keeper?.approves(chunks) !== false) this.#stopKeeping(chunks)
    else {
      this.#dropReaders()
      this.#stopKeeping('disapproved')
    }
  }

  #stopKeeping(outcome: Parameters<Keeper['done']>[0]): void {
    const keeper = this.#keeper
    if (!keeper) return
    this.#keeper = undefined
    this.#holder = keeper.holder
    this.#holdForReaders()
    keeper.done(outcome)
    // Not at once: those who waited for the keeping to end may want to read on, and the source is mid-write.
    if (this.#released) this.release()
  }

  #letGo(): void {
    if (!this.#released || this.#keeper || this.state !== 'arriving') return
    this.#received = undefined
    if (this.#readers.size > 0) this.readerMoved()
    else this.#source.abort()
  }

  #isCongested(): boolean {
    if (this.#keeper) return false
    if (this.#received && this.size > WINDOW_BYTES) return true
    let excess = 0
    for (const reader of this.#readers) excess = Math.max(excess, reader.queued - WINDOW_BYTES)
    return !(this.#readAhead?.resize(excess) ?? excess === 0)
  }
}

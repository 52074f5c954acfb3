import { randomUUID } from 'node:crypto'
import { covers, type Labels, type Purge } from '../herd/purge.js'
import type { Note } from '../store/note.js'
import type { RedisLink } from './redis-link.js'
import { MAX_LOGGED_PURGES } from './redis-scripts.js'

interface Entry {
  id: string
  purge: Purge
}

/** A place in one purge log. */
export interface Position {
  epoch: string
  count: number
}

/** What a machine with pages on disk must remember of the log across a restart. */
export interface PurgeBookmark {
  lastId?: string
  unsent: Entry[]
}

const EVERYTHING: Purge = { hard: true, all: true }
/** Entries read or written in one go, so that no command nears its timeout. */
const BATCH = 200

function parseEntry(text: string): Entry {
  const space = text.indexOf(' ')
  return { id: text.slice(0, space), purge: JSON.parse(text.slice(space + 1)) }
}

/**
 * This machine's copy of the purge log in Redis.
 *
 * Each machine keeps the whole log, to judge shared pages by, and puts back whatever Redis has lost. A purge
 * has an id, so it is applied once however often it comes round.
 */
export class RedisPurges {
  readonly #link: RedisLink
  readonly #apply: (purge: Purge) => Promise<number>
  readonly #note: Note<PurgeBookmark> | undefined
  /** The newest part of the log, by number. */
  #log = new Map<number, Entry>()
  #position: Position = { epoch: '', count: 0 }
  #lastId: string | undefined
  /** The purges applied here, by id, with the number of values that each covered. */
  readonly #applied = new Map<string, Promise<number>>()
  readonly #unsent = new Map<string, Entry>()
  #applying: Promise<unknown> = Promise.resolve()

  constructor(link: RedisLink, apply: (purge: Purge) => Promise<number>, note?: Note<PurgeBookmark>) {
    this.#link = link
    this.#apply = apply
    this.#note = note
    const bookmark = note?.read()
    this.#lastId = bookmark?.lastId
    for (const entry of bookmark?.unsent ?? []) {
      this.#unsent.set(entry.id, entry)
      this.#applied.set(entry.id, Promise.resolve(0))
    }
  }

  get position(): Position {
    return this.#position
  }

  get hasUnsent(): boolean {
    return this.#unsent.size > 0
  }

  /** Whether a value built at `since` has been purged, or is too old to tell. */
  outdates(since: Position, labels: Labels): boolean {
    if (since.epoch !== this.#position.epoch || since.count > this.#position.count) return true
    for (let number = since.count + 1; number <= this.#position.count; number++) {
      const entry = this.#log.get(number)
      if (!entry || covers(entry.purge, labels)) return true
    }
    return [...this.#unsent.values()].some(({ purge }) => covers(purge, labels))
  }

  /** Takes in a line of news. False if some were missed before it. */
  hear(line: string): boolean {
    const space = line.indexOf(' ')
    const number = Number(line.slice(0, space))
    if (number === this.#position.count + 1) this.#append(parseEntry(line.slice(space + 1)))
    return number <= this.#position.count
  }

  /** Reads on to entry `count`. Rejects if the log no longer reaches back far enough. */
  async catchUp(count: number): Promise<void> {
    const { epoch } = this.#position
    while (this.#position.count < count && this.#position.epoch === epoch) {
      const from = this.#position.count + 1
      for (const [at, entry] of (await this.#read(from, count)).entries()) {
        if (!entry) throw new Error('the purge log has moved on')
        if (from + at === this.#position.count + 1) this.#append(entry)
      }
    }
  }

  /** After any break: reads the log whole, applies what is new and notes what Redis lacks. */
  async resync({ epoch, count }: Position): Promise<void> {
    const log = new Map<number, Entry>()
    for (let from = Math.max(1, count - MAX_LOGGED_PURGES + 1); from <= count; from += BATCH) {
      for (const [at, entry] of (await this.#read(from, count)).entries())
        if (entry) log.set(from + at, entry)
    }
    const entries = [...log.values()]
    const ids = new Set(entries.map(({ id }) => id))
    const trimmed = count > log.size
    if (trimmed && !ids.has(this.#lastId ?? '')) this.#applyOnce({ id: randomUUID(), purge: EVERYTHING })
    if (!trimmed)
      for (const entry of this.#log.values()) if (!ids.has(entry.id)) this.#unsent.set(entry.id, entry)
    // After a restart, only the bookmark says what was applied.
    const appliedBefore = this.#position.epoch ? -1 : entries.findIndex(({ id }) => id === this.#lastId)
    for (const [at, entry] of entries.entries()) {
      if (at <= appliedBefore) this.#applied.set(entry.id, Promise.resolve(0))
      this.#applyOnce(entry)
      this.#unsent.delete(entry.id)
    }
    this.#log = log
    this.#position = { epoch, count }
    this.#lastId = entries.at(-1)?.id ?? this.#lastId
    await this.#bookmark()
  }

  async sendUnsent(): Promise<void> {
    const unsent = [...this.#unsent.values()]
    for (let at = 0; at < unsent.length; at += BATCH) {
      await Promise.all(unsent.slice(at, at + BATCH).map((entry) => this.#send(entry)))
    }
  }

  /**
   * Logs a purge and then applies it, so that the refreshes it starts come after it in the log. If `onFailure`
   * is unset or the logging fails, it is applied here and sent later.
   */
  async purge(purge: Purge, onFailure: ((error: Error) => void) | undefined): Promise<number> {
    const entry = { id: randomUUID(), purge }
    if (onFailure) await this.#send(entry).catch(onFailure)
    const logged = this.#applied.has(entry.id)
    const covered = this.#applyOnce(entry)
    if (!logged) await this.#sendLater(entry)
    return covered
  }

  async #sendLater(entry: Entry): Promise<void> {
    if (this.#unsent.size < MAX_LOGGED_PURGES) this.#unsent.set(entry.id, entry)
    else {
      // One purge of everything stands for more than can be kept.
      this.#unsent.clear()
      this.#unsent.set(entry.id, { id: entry.id, purge: EVERYTHING })
    }
    await this.#bookmark()
  }

  async #send({ id, purge }: Entry): Promise<void> {
    const link = this.#link
    const { epoch } = this.#position
    await this.catchUp(
      await link.run<number>(
        'logPurge',
        link.name('purges'),
        epoch,
        link.name('purge'),
        id,
        JSON.stringify(purge),
      ),
    )
    this.#unsent.delete(id)
  }

  async #read(from: number, to: number): Promise<(Entry | undefined)[]> {
    const numbers = Array.from({ length: Math.min(BATCH, to - from + 1) }, (_, at) => String(from + at))
    const texts = await this.#link.commands.hmget(this.#link.name('purges'), ...numbers)
    return texts.map((text) => (text === null ? undefined : parseEntry(text)))
  }

  #append(entry: Entry): void {
    const count = this.#position.count + 1
    this.#position = { epoch: this.#position.epoch, count }
    this.#log.set(count, entry)
    this.#log.delete(count - MAX_LOGGED_PURGES)
    this.#lastId = entry.id
    this.#unsent.delete(entry.id)
    this.#applyOnce(entry)
    this.#bookmark()
  }

  #applyOnce({ id, purge }: Entry): Promise<number> {
    let covered = this.#applied.get(id)
    if (covered) return covered
    covered = this.#apply(purge)
    this.#applied.set(id, covered)
    this.#applying = Promise.allSettled([this.#applying, covered]).then(() => {})
    if (this.#applied.size > MAX_LOGGED_PURGES * 3)
      this.#applied.delete(this.#applied.keys().next().value as string)
    return covered
  }

  /** Never rejects: with a full disk, an old bookmark only makes a restart apply more purges. */
  async #bookmark(): Promise<void> {
    const lastId = this.#lastId
    await this.#applying
    await this.#note?.write({ lastId, unsent: [...this.#unsent.values()] }).catch(() => {})
  }
}

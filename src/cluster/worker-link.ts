import type { Access, SiteServices } from '../cache/create-site.js'
import { BusyMap } from '../herd/busy-map.js'
import type {
  Claim,
  ClaimRequest,
  Coordinator,
  LoanRequest,
  OnLoan,
  Result,
  Turn,
} from '../herd/coordinator.js'
import { deferred } from '../herd/deferred.js'
import type { Entry } from '../herd/line/gate.js'
import { type Purge, type PurgeListener, PurgeListeners } from '../herd/purge.js'
import type { Admission, Slot, Work } from '../herd/slots.js'
import { type Channel, connect, type Remote } from './channel.js'
import { type AskedLoan, Borrower, lendTo, type SentLoan } from './worker-loans.js'

/** Messages to the primary. Claims and slots go by a number that the worker picks. */
interface HubCalls {
  claim(id: number, request: ClaimRequest): void
  lend(asked: AskedLoan[]): void
  start(id: number): void
  end(id: number, result: Result): void
  take(id: number, site: string, work: Work): void
  defer(id: number): void
  park(id: number): void
  release(id: number, wasDone?: boolean): void
  addWaiters(site: string, counts: [key: string, count: number][]): void
  slowStart(site: string): void
  enter(site: string, ticket: string | undefined, takesPlace: boolean): Promise<Entry>
  ordered(site: string, ticket: string | undefined): void
  purge(purge: Purge): Promise<number>
}

interface WorkerCalls {
  turn(id: number, turn: Turn): void
  lent(loans: SentLoan[], bytes: Buffer): void
  admit(id: number, admission: Admission): void
  purged(purge: Purge): Promise<number>
}

const TOPIC = 'hub'

/** A worker's way to the primary's hub, slots and line. */
export class WorkerLink implements Coordinator {
  readonly shares = true
  readonly #hub: Remote<HubCalls>
  readonly #turns = new BusyMap<number, (turn: Turn) => void>()
  readonly #admissions = new BusyMap<number, (admission: Admission) => void>()
  readonly #listeners = new PurgeListeners()
  readonly #borrower = new Borrower((asked) => this.#hub.lend(asked))
  #lastId = 0

  constructor(channel: Channel) {
    const calls: WorkerCalls = {
      turn: (id, turn) => this.#turns.take(id)?.(turn),
      lent: (loans, bytes) => this.#borrower.receive(loans, bytes),
      admit: (id, admission) => this.#admissions.get(id)?.(admission),
      purged: (purge) => this.#listeners.tell(purge),
    }
    this.#hub = connect<HubCalls>(channel, TOPIC, calls, [
      'claim',
      'lend',
      'start',
      'end',
      'take',
      'defer',
      'park',
      'release',
      'addWaiters',
      'slowStart',
      'ordered',
    ])
  }

  claim(request: ClaimRequest): Claim {
    const id = ++this.#lastId
    const { promise, resolve } = deferred<Turn>()
    this.#turns.set(id, resolve)
    this.#hub.claim(id, request)
    return {
      turn: promise,
      start: () => this.#hub.start(id),
      end: (result) => {
        this.#turns.delete(id)
        this.#hub.end(id, result)
      },
    }
  }

  lend(request: LoanRequest, onLoan: OnLoan): boolean {
    this.#borrower.ask(request, onLoan)
    return true
  }

  purge(purge: Purge): Promise<number> {
    return this.#hub.purge(purge)
  }

  onPurge(listener: PurgeListener): () => void {
    return this.#listeners.add(listener)
  }

  #take(
    site: string,
    { priority, visitor, buyer, kind, key, isFile }: Work,
    onTurn: (admission: Admission) => void,
  ): Slot {
    const id = ++this.#lastId
    this.#admissions.set(id, onTurn)
    this.#hub.take(id, site, { priority, visitor, buyer, kind, key, isFile })
    return {
      defer: () => this.#hub.defer(id),
      park: () => this.#hub.park(id),
      release: (wasDone) => {
        if (this.#admissions.delete(id)) this.#hub.release(id, wasDone)
      },
    }
  }

  accessOf(site: string): Access {
    const hub = this.#hub
    // Changes that have not been sent yet. A herd costs one message for each turn of the event loop.
    const waiters = new Map<string, number>()
    const sendWaiters = () => {
      hub.addWaiters(site, [...waiters])
      waiters.clear()
    }
    return {
      slots: {
        take: (work, onTurn) => this.#take(site, work, onTurn),
        addWaiters(key, count) {
          if (waiters.size === 0) setImmediate(sendWaiters)
          waiters.set(key, (waiters.get(key) ?? 0) + count)
        },
        slowStart: () => hub.slowStart(site),
      },
      line: {
        enter: (ticket, takesPlace) => hub.enter(site, ticket, takesPlace),
        ordered: (ticket) => hub.ordered(site, ticket),
      },
    }
  }
}

/**
 * The primary's end of a WorkerLink. Returns a function to call when the worker has gone, which passes on its
 * claims and slots. `whilePurging` is given each wait for the worker to confirm a purge.
 */
export function serveWorker(
  channel: Channel,
  { coordinator: hub, accessOf }: Pick<SiteServices, 'coordinator' | 'accessOf'>,
  whilePurging: (confirmed: Promise<number>) => void = () => {},
): () => void {
  const claims = new BusyMap<number, Claim>()
  const slots = new BusyMap<number, Slot>()
  const waiters = new BusyMap<string, { site: string; total: number }>()
  const calls: HubCalls = {
    claim(id, request) {
      const claim = hub.claim(request)
      claims.set(id, claim)
      claim.turn.then((turn) => {
        if (turn.kind !== 'build') claims.delete(id)
        if (!worker.$closed) worker.turn(id, turn)
      })
    },
    lend: lendTo(hub, (loans, bytes) => worker.$closed || worker.lent(loans, bytes)),
    start: (id) => claims.get(id)?.start(),
    end: (id, result) => claims.take(id)?.end(result),
    take: (id, site, work) =>
      void slots.set(
        id,
        accessOf(site).slots.take(work, (admission) => worker.$closed || worker.admit(id, admission)),
      ),
    defer: (id) => slots.get(id)?.defer(),
    park: (id) => slots.get(id)?.park(),
    release: (id, wasDone) => slots.take(id)?.release(wasDone),
    addWaiters(site, counts) {
      for (const [key, count] of counts) {
        const total = (waiters.take(key)?.total ?? 0) + count
        if (total > 0) waiters.set(key, { site, total })
        accessOf(site).slots.addWaiters(key, count)
      }
    },
    enter: (site, ticket, takesPlace) => accessOf(site).line.enter(ticket, takesPlace),
    ordered: (site, ticket) => accessOf(site).line.ordered(ticket),
    slowStart: (site) => accessOf(site).slots.slowStart(),
    purge: (purge) => hub.purge(purge),
  }
  const worker: Remote<WorkerCalls> = connect<WorkerCalls>(channel, TOPIC, calls, ['turn', 'lent', 'admit'])
  const stopListening = hub.onPurge((purge) => {
    // A worker that died has no pages left to purge.
    const confirmed = worker.purged(purge).catch(() => 0)
    whilePurging(confirmed)
    return confirmed
  })
  return () => {
    stopListening()
    worker.$close()
    for (const claim of claims.values()) claim.end({ kind: 'abandoned' })
    for (const slot of slots.values()) slot.release()
    for (const [key, { site, total }] of waiters.entries()) accessOf(site).slots.addWaiters(key, -total)
  }
}

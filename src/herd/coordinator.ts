import type { LoanTerm } from './loan-term.js'
import type { Labels, Purge, PurgeListener } from './purge.js'

/** Builds of one key that may run at once (rule 9). */
export const MAX_PARALLEL_BUILDS = 3

/** A built value on its way to other members. Its times are relative, so their clocks need not agree. */
export interface Copy extends Labels {
  id: string
  /** The keys that it answers. */
  keys: string[]
  /** Milliseconds since it was built, and until it is of no more use. */
  age: number
  keepFor: number
  /** Set if a backing store has had it softly purged, this many milliseconds ago. */
  purgedAgo?: number
  bytes: Uint8Array
  /** For a page: the names in its Vary, and whether its status is other than 200. They decide which others it displaces. */
  variesOn?: string
  isError?: boolean
  /** Whether a backing store should keep a compressed form too, and that form. */
  compressible?: boolean
  compressed?: Uint8Array
}

export interface Failure {
  status: number
  reason: string
  /** Whether the source answered at all. */
  responded: boolean
  /** Set when nothing was tried: how many milliseconds to leave it. */
  retryIn?: number
  /** What the source said, if it is fit for every caller. It is text, so that it can travel as JSON. */
  notice?: { headers: readonly string[]; body: string }
}

const RETRY_AFTER_MS = 1000

export const notTried = (status: number, reason: string): Failure => ({
  status,
  reason,
  responded: false,
  retryIn: RETRY_AFTER_MS,
})

/** Everyone who waited has left. */
export const UNWANTED = notTried(503, 'unwanted')

/** How a claim ended. `built` has no copy when nobody else could use one. */
export type Result =
  | { kind: 'built'; copy?: Copy }
  | { kind: 'private'; reason: string }
  | { kind: 'failed'; failure: Failure }
  | { kind: 'abandoned' }

export const ABANDONED: Result = { kind: 'abandoned' }

/** What a claimant gets: the right to build, or what became of another member's build. */
export type Turn =
  { kind: 'build' } | { kind: 'copy'; copy: Copy } | Extract<Result, { kind: 'private' | 'failed' }>

export interface ClaimRequest {
  key: string
  address: string
  /** The ids of copies that are of no use to the claimant. */
  have?: string[]
  /** How long a build may run before one more may start. */
  lockTimeout: number
  /** How long to wait for a turn before failing. Unset: as long as the others' builds take. */
  maxWait?: number
  /** Only the backing store is asked. The turn is a copy or a failure, and the claim need not be ended. */
  onlyStored?: boolean
}

export interface LoanRequest extends Pick<ClaimRequest, 'key' | 'address'> {
  /** Empty where all values are one site's. */
  site: string
  takesGzip: boolean
}

/** A copy in the form that its store has given it. */
export interface Loan extends Pick<Copy, 'age'> {
  bytes: Buffer
  term: LoanTerm
}

export type OnLoan = (loan: Loan | undefined) => void

/** A look into a backing store that costs far less than a claim. */
export interface Lender {
  /** False if it does not look. Otherwise it calls back once, later. */
  lend?(request: LoanRequest, onLoan: OnLoan): boolean
}

export interface Claim {
  /** Never settles if the claim is ended first. */
  turn: Promise<Turn>
  /** The build has left the queue: `lockTimeout` counts from here. */
  start(): void
  /** Gives up the place in line or the right to build. Only the first call counts. */
  end(result: Result): void
}

/** Decides who builds a key, among the members of one process, of one machine or of many. */
export interface Coordinator extends Lender {
  /** Whether anyone else could use a copy. */
  readonly shares: boolean
  claim(request: ClaimRequest): Claim
  /** Resolves, with the most values that any listener lost, once every listener on this machine has it. */
  purge(purge: Purge): Promise<number>
  /** Listeners also hear their own member's purges. Returns a function that stops listening. */
  onPurge(listener: PurgeListener): () => void
}

/**
 * A store behind the members' own, which may hold what their memory does not. A hub looks there before it lets
 * anyone build. Its owner applies purges to it. `get` never rejects.
 */
export interface BackingStore extends Lender {
  get(request: ClaimRequest): Copy | undefined | Promise<Copy | undefined>
  put(copy: Copy): void
}

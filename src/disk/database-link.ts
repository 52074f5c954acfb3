import { type ChildProcess, fork, type StdioOptions } from 'node:child_process'
import type { Socket } from 'node:net'
import { connect, type Remote } from '../cluster/channel.js'
import { ONE_ARENA } from '../heap.js'
import {
  type DatabaseCalls,
  type DiskSettings,
  type Opening,
  type ProxyCalls,
  REPLY_DESCRIPTOR,
  REQUEST_DESCRIPTOR,
  TOPIC,
  type Wanted,
} from './calls.js'
import { ReadChannel } from './read-channel.js'
import type { OnReply } from './read-queue.js'

const PROGRAM = new URL('./database-process.js', import.meta.url)
const SMALL_HEAP = ['--max-semi-space-size=2']

/** What a damaged file or a full disk does to LMDB. Any other signal was sent by someone. */
const CRASHES: (string | null)[] = ['SIGBUS', 'SIGSEGV', 'SIGABRT']

/** Someone ended the process, such as the kernel when memory was short. Another has taken its place. */
export class Killed extends Error {}
/** The process could not be run, which says nothing against the file. */
export class CannotRun extends Error {}

function causeOfExit(code: number | null, signal: string | null): Error {
  const Cause = CRASHES.includes(signal) ? Error : signal ? Killed : CannotRun
  return new Cause(`the database's process ended with ${signal ?? `code ${code}`}`)
}

interface LinkParts extends Pick<ProxyCalls, 'used'> {
  opening(): Opening
  onKilled(cause: Killed): void
  /** The process has crashed, or cannot open the database. */
  onFailure(error: unknown): void
}

/** The proxy's end of the database's process. Calls begin in order, and are rejected if it ends first. */
export class DatabaseLink {
  readonly #parts: LinkParts
  #child!: ChildProcess
  #exited!: Promise<void>
  #opened!: Promise<number>
  #isEnded = false
  /** Unset if the process could not be started. */
  #reads: ReadChannel | undefined
  /** Reads go another way than calls, and must not overtake the settings. */
  #configured!: Promise<unknown>
  calls!: Remote<DatabaseCalls>

  constructor(parts: LinkParts) {
    this.#parts = parts
  }

  /** Resolves with the database's time. */
  open(): Promise<number> {
    this.#start()
    const opened = (): Promise<number> =>
      this.#opened.catch((error) => (error instanceof Killed ? opened() : Promise.reject(error)))
    return opened()
  }

  configure(settings: DiskSettings): Promise<void> {
    const configured = this.calls.configure(settings)
    this.#configured = configured
    return configured
  }

  /** Resolves after the last reply. Calls must not overlap. */
  async read(wanted: Wanted[], onReply: OnReply): Promise<void> {
    const reads = this.#reads
    await this.#configured
    await reads?.read(wanted, onReply)
  }

  /** A transaction that this cuts short is as if it had not begun. */
  end(): Promise<void> {
    this.#isEnded = true
    this.#child.kill('SIGKILL')
    return this.#exited
  }

  #start(): void {
    // A loader or an inspector that was meant for the embedding program has no business here.
    const env = { ...ONE_ARENA, ...process.env, NODE_OPTIONS: '' }
    const stdio: StdioOptions = ['ignore', 'ignore', 'inherit', 'ipc', 'pipe', 'pipe']
    const child = fork(PROGRAM, { env, stdio, execArgv: SMALL_HEAP, serialization: 'advanced' })
    this.#child = child
    const socketAt = (descriptor: number) => child.stdio[descriptor] as Socket
    const reads = child.pid
      ? new ReadChannel(socketAt(REQUEST_DESCRIPTOR), socketAt(REPLY_DESCRIPTOR))
      : undefined
    const own: ProxyCalls = { used: this.#parts.used, cannotRead: (error) => reads?.close(error) }
    this.#reads = reads
    this.calls = connect<DatabaseCalls>(child, TOPIC, own)
    this.#exited = new Promise<Error>((resolve) => {
      child.on('error', ({ message }) => resolve(new CannotRun(message)))
      child.on('exit', (code, signal) => resolve(causeOfExit(code, signal)))
    }).then((cause) => this.#follow(cause))
    this.#opened = this.calls.open(this.#parts.opening())
    this.#configured = this.#opened
  }

  #follow(cause: Error): void {
    const reason = this.#isEnded ? new CannotRun('the database has been closed') : cause
    this.calls.$close(reason)
    this.#reads?.close(reason)
    if (this.#isEnded) return
    if (!(cause instanceof Killed)) this.#parts.onFailure(cause)
    else {
      this.#parts.onKilled(cause)
      this.#start()
      this.#opened.catch(this.#parts.onFailure)
    }
  }
}

import type { Fields } from '../http/fields.js'
import type { Upload } from '../http/upload.js'

/** What only the client's connection can tell of a request. */
export interface Client {
  upload?: Upload
  onInterim?(status: number, headers: Fields): void
  /** Calls back once, at once if need be, when the client stops waiting. A later listener replaces an earlier. */
  onLeave(listener: () => void): void
}

/** Tells of one client's leaving. */
export class LeaveSignal {
  #hasLeft = false
  #listener: (() => void) | undefined

  readonly onLeave = (listener: () => void): void => {
    if (this.#hasLeft) listener()
    else this.#listener = listener
  }

  leave(): void {
    if (this.#hasLeft) return
    this.#hasLeft = true
    this.#listener?.()
    this.clear()
  }

  /** The request has been answered, and its listener must not keep it in memory. */
  clear(): void {
    this.#listener = undefined
  }
}

import { fieldLines } from '../http/head-text.js'
import type { Request } from '../http2/request.js'
import type { Peer } from '../policy/traits.js'
import { fieldsOf } from './http2-call.js'
import { MAX_KEPT_TEXT, type PlainHead, type Recogniser } from './recognise.js'

/** Whether they differ at most in their path and in the value of their Cookie. */
function areAlike(a: Request, b: Request): boolean {
  if (a.method !== b.method || (a.cookie === undefined) !== (b.cookie === undefined)) return false
  if (a.authority !== b.authority || a.fields.length !== b.fields.length) return false
  for (let at = 0; at < a.fields.length; at++) if (a.fields[at] !== b.fields[at]) return false
  return true
}

/**
 * Shows one connection's requests to the lane's recogniser, spelt as HTTP/1. So which site a request is for, and
 * whether it may take a shortcut, is decided in one place for both versions. The text goes nowhere else, and no
 * part of a well-formed request can hold a line's end.
 */
export class Http2Heads {
  #last: { request: Request; head: PlainHead } | undefined

  constructor(private readonly peer: Peer) {}

  /** For a request that has no body. Undefined if it is not plain. */
  read(recogniser: Recogniser, request: Request): PlainHead | undefined {
    const { method, path, cookie } = request
    const last = this.#last
    const again =
      last && areAlike(last.request, request) && recogniser.readAgain(last.head, path, cookie ?? '')
    if (again) return again
    const lines = fieldLines(fieldsOf(request))
    const text = `${method} ${path} HTTP/1.1\r\n${lines}${cookie === undefined ? '' : `cookie: ${cookie}\r\n`}\r\n`
    const head = recogniser.read(text, 0, this.peer)
    this.#last = head && text.length <= MAX_KEPT_TEXT ? { request, head } : undefined
    return head
  }
}

import { areAllIgnored } from '../policy/cookies.js'
import { endToEnd, type Fields } from '../policy/fields.js'
import { type Ask, audienceOf, classify, type RequestHead } from '../policy/request.js'
import type { Rules } from '../policy/rules.js'
import { notableHeaders, type Peer, readTraits, type Traits } from '../policy/traits.js'

/** Well under the HTTP server's own limit, so the two never disagree on what is too large. */
export const MAX_HEAD_BYTES = 16 * 1024

const REQUEST_LINE = /(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|PURGE) (\/[!-~]*) HTTP\/1\.([01])\r\n/y
const NAME = "[\\w!#$%&'*+.^`|~-]+"
const VALUE = '[\\t -~\\x80-\\xff]*'
const COOKIE_VALUE = new RegExp(`(?![ \\t])${VALUE}`, 'y')
/** Fields that bear on framing. llhttp reads Proxy-Connection as Connection. */
const FRAMING = ['connection', 'content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection']

const isBlank = (code: number) => code === 32 || code === 9

function trimmed(text: string, from: number, to: number): string {
  let start = from
  let end = to
  while (start < end && isBlank(text.charCodeAt(start))) start++
  while (start < end && isBlank(text.charCodeAt(end - 1))) end--
  return text.slice(start, end)
}

/** A head's field lines but for the Cookie's value, and all that follows from them. */
export interface Shape {
  readonly recogniser: Recogniser
  readonly isHttp11: boolean
  /** The text before and after the Cookie's value. With no Cookie, all of it is `before`. */
  readonly before: string
  readonly after: string
  readonly keepAlive: boolean
  readonly bodyLength: number
  readonly notable: Fields
  /** Undefined if the Host is repeated or invalid. */
  readonly traits: Traits | undefined
  /** Set only for a bodiless request on a connection that stays open. */
  readonly audience: string | undefined
}

/** A head that is plainly well formed, and whose end and body length are beyond doubt. */
export class PlainHead implements RequestHead {
  #headers: Fields | undefined
  #ask: Ask | undefined

  constructor(
    readonly method: string,
    readonly target: string,
    readonly peer: Peer,
    readonly shape: Shape,
    readonly cookie: string,
    /** Where the head ends in the text. */
    readonly end: number,
    /** Set if this is a GET to which its shape's audience applies. */
    readonly audience: string | undefined,
  ) {}

  get notable(): Fields {
    return this.shape.notable
  }

  get hasBody(): boolean {
    return this.shape.bodyLength > 0
  }

  /** Undefined if the request is not the lane's to answer. */
  ask(): Ask | undefined {
    if ((this.method !== 'GET' && this.method !== 'HEAD') || this.hasBody) return undefined
    const { recogniser, traits } = this.shape
    if (traits?.host) this.#ask ??= classify(recogniser.rules, this, traits)
    return this.#ask
  }

  get headers(): Fields {
    if (this.#headers) return this.#headers
    const text = this.shape.before + this.cookie + this.shape.after
    const fields: string[] = []
    for (let at = 0; at < text.length - 2; ) {
      const colon = text.indexOf(':', at)
      const lineEnd = text.indexOf('\r', colon)
      fields.push(text.slice(at, colon), trimmed(text, colon + 1, lineEnd))
      at = lineEnd + 2
    }
    this.#headers = endToEnd(fields)
    return this.#headers
  }
}

/** Recognises plain requests. It judges nothing: what it does not know is left to llhttp. */
export class Recogniser {
  /** Checks and skips lines up to the next one that matters, or to the end of the head. */
  readonly #nextField: RegExp

  constructor(readonly rules: Rules) {
    const names = [...FRAMING, 'cookie', ...notableHeaders(rules)].map((name) => name.replace(/-/g, '[-_.]'))
    const other = `(?!(?:${names.join('|')}):)${NAME}:${VALUE}\\r\\n`
    this.#nextField = new RegExp(`(?:${other})*(?:(${NAME}):[ \\t]*(?![ \\t])(${VALUE})\\r\\n|\\r\\n)`, 'iy')
  }

  /**
   * `text` has one character for each byte. Undefined if the head at `start` is incomplete or not plain.
   * A client mostly repeats its fields, so they are first compared with the `last` from the same peer.
   */
  read(text: string, start: number, peer: Peer, last?: Shape): PlainHead | undefined {
    REQUEST_LINE.lastIndex = start
    const line = REQUEST_LINE.exec(text)
    if (!line) return undefined
    const from = REQUEST_LINE.lastIndex
    const isHttp11 = line[3] === '1'
    let shape = last?.recogniser === this && last.isHttp11 === isHttp11 ? last : undefined
    let end = shape ? endOf(shape, text, from) : -1
    if (!shape || end < 0) {
      shape = this.#readShape(text, from, isHttp11, peer)
      end = this.#nextField.lastIndex
    }
    if (!shape || end - start > MAX_HEAD_BYTES) return undefined
    const cookie = shape.after && trimmed(text, from + shape.before.length, end - shape.after.length)
    const method = line[1] as string
    const audience =
      method === 'GET' && shape.audience && areAllIgnored(this.rules, cookie) ? shape.audience : undefined
    return new PlainHead(method, line[2] as string, peer, shape, cookie, end, audience)
  }

  #readShape(text: string, from: number, isHttp11: boolean, peer: Peer): Shape | undefined {
    const nextField = this.#nextField
    const notable: string[] = []
    let connection: string | undefined
    let length: string | undefined
    let cookieStart = -1
    let cookieEnd = -1
    nextField.lastIndex = from
    for (;;) {
      const match = nextField.exec(text)
      if (!match) return undefined
      if (match[1] === undefined) break
      const name = match[1].toLowerCase()
      const value = match[2] as string
      if (name === 'cookie') {
        if (cookieEnd >= 0) return undefined
        cookieEnd = nextField.lastIndex - 2
        cookieStart = cookieEnd - value.length
      } else if (name === 'connection' && connection === undefined) connection = value.toLowerCase()
      else if (name === 'content-length' && length === undefined) length = value
      else if (FRAMING.includes(name)) return undefined
      else notable.push(name, trimmed(value, 0, value.length))
    }
    if (connection !== undefined && connection !== 'keep-alive' && connection !== 'close') return undefined
    if (length !== undefined && !/^\d{1,15}$/.test(length)) return undefined
    const end = nextField.lastIndex
    const keepAlive = connection === undefined ? isHttp11 : connection === 'keep-alive'
    const traits = readTraits(this.rules, notable, peer)
    return {
      recogniser: this,
      isHttp11,
      before: text.slice(from, cookieEnd < 0 ? end : cookieStart),
      after: cookieEnd < 0 ? '' : text.slice(cookieEnd, end),
      keepAlive,
      bodyLength: length === undefined ? 0 : Number(length),
      notable,
      traits,
      audience: traits && keepAlive && length === undefined ? audienceOf(traits) : undefined,
    }
  }
}

/** Where the fields at `from` end, if they have this shape; else -1. Slices compare faster than startsWith. */
function endOf({ before, after }: Shape, text: string, from: number): number {
  const cookieStart = from + before.length
  if (text.slice(from, cookieStart) !== before) return -1
  if (after === '') return cookieStart
  COOKIE_VALUE.lastIndex = cookieStart
  if (!COOKIE_VALUE.test(text)) return -1
  const end = COOKIE_VALUE.lastIndex + after.length
  return text.slice(COOKIE_VALUE.lastIndex, end) === after ? end : -1
}

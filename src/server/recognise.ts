import { endToEnd, type Fields, field, indexOfField, trimmed } from '../http/fields.js'
import { fieldsIn } from '../http/head-text.js'
import { isRead } from '../http/status.js'
import { areAllIgnored } from '../policy/cookies.js'
import { type CacheRequest, classify, keyTemplateOf, type RequestHead } from '../policy/request.js'
import { type HeaderSource, type Peer, readTraits, type Traits } from '../policy/traits.js'
import { CHALLENGE_PATH } from './certificates.js'
import type { Hosts, Served } from './hosts.js'

/** Well under the HTTP server's own limit, so the two never disagree on what is too large. */
export const MAX_HEAD_BYTES = 16 * 1024
/** A connection remembers its last head only up to this size. */
export const MAX_KEPT_TEXT = 4096

const REQUEST_LINE = /(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|(?:URL)?PURGE) (\/[!-~]*) HTTP\/1\.([01])\r\n/y
const WHOLE_TARGET = /^\/[!-~]*$/
const NAME = "[\\w!#$%&'*+.^`|~-]+"
const VALUE = '[\\t -~\\x80-\\xff]*'
const COOKIE_VALUE = new RegExp(`(?![ \\t])${VALUE}`, 'y')
/** Fields that bear on framing. llhttp reads Proxy-Connection as Connection. */
const FRAMING = ['connection', 'content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection']

/** The end-to-end fields in a head's lines. */
const parseFields = (lines: string): Fields => endToEnd(fieldsIn(lines))

/** A navigation's traits follow from its notable fields, so the others are parsed only if asked for. */
class LazyFields implements HeaderSource {
  constructor(
    readonly peer: Peer,
    readonly notable: Fields,
    private readonly lines: string,
  ) {}

  get headers(): Fields {
    return parseFields(this.lines)
  }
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
  /** Undefined if no site has its Host. */
  readonly served: Served | undefined
  /** Undefined then too, and if the Host is repeated or invalid, or if it may be sent on to HTTPS. */
  readonly traits: Traits | undefined
  /** Set only for a bodiless request on a connection that stays open. */
  readonly keyTemplate: string | undefined
  /** What the access log says of a GET of this shape, once it has said it. */
  logged: string | undefined
  /** Its end-to-end fields, with the Cookie left empty, once a request has needed them. */
  fields: Fields | undefined
}

/** A head that is plainly well formed, and whose end and body length are beyond doubt. */
export class PlainHead implements RequestHead {
  #headers: Fields | undefined
  #request: CacheRequest | undefined

  constructor(
    readonly method: string,
    readonly target: string,
    readonly peer: Peer,
    readonly shape: Shape,
    readonly cookie: string,
    /** Where the head ends in the text. */
    readonly end: number,
    /** Set if this is a GET with no cookies but ignored ones, whose key is its shape's template with its target. */
    readonly keyTemplate: string | undefined,
  ) {}

  get notable(): Fields {
    return this.shape.notable
  }

  /** Only for a head that has a `request` or a `keyTemplate`. */
  get served(): Served {
    return this.shape.served as Served
  }

  get hasBody(): boolean {
    return this.shape.bodyLength > 0
  }

  /** Undefined if the request is not the lane's to answer. */
  request(): CacheRequest | undefined {
    if (!isRead(this.method) || this.hasBody) return undefined
    const { served, traits } = this.shape
    if (served && traits?.host && !this.target.startsWith(CHALLENGE_PATH))
      this.#request ??= classify(served.rules, this, traits)
    return this.#request
  }

  get headers(): Fields {
    const { shape, cookie } = this
    shape.fields ??= parseFields(shape.before + shape.after)
    this.#headers ??= cookie
      ? shape.fields.with(indexOfField(shape.fields, 'cookie') + 1, cookie)
      : shape.fields
    return this.#headers
  }
}

function plainHead(
  method: string,
  target: string,
  peer: Peer,
  shape: Shape,
  cookie: string,
  end: number,
): PlainHead {
  const keyTemplate =
    method === 'GET' && shape.keyTemplate && areAllIgnored((shape.served as Served).rules, cookie)
      ? shape.keyTemplate
      : undefined
  return new PlainHead(method, target, peer, shape, cookie, end, keyTemplate)
}

/** Recognises plain requests. It judges nothing: what it does not know is left to llhttp. */
export class Recogniser {
  /** Checks and skips lines up to the next one that matters, or to the end of the head. */
  readonly #nextField: RegExp

  constructor(private readonly hosts: Hosts) {
    const names = [...FRAMING, 'cookie', ...hosts.notable].map((name) => name.replace(/-/g, '[-_.]'))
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
    return plainHead(line[1] as string, line[2] as string, peer, shape, cookie, end)
  }

  /** What `read` would give for the `last` head with another target and another well-formed value of its Cookie. */
  readAgain({ method, peer, shape }: PlainHead, target: string, cookie: string): PlainHead | undefined {
    if (shape.recogniser !== this || !WHOLE_TARGET.test(target)) return undefined
    return plainHead(method, target, peer, shape, cookie, 0)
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
    const lines = text.slice(from, end)
    const served = this.hosts.find(field(notable, 'host'))
    const read = served && readTraits(served.rules, new LazyFields(peer, notable, lines))
    const traits = served?.redirects && read?.scheme === 'http' ? undefined : read
    return {
      recogniser: this,
      isHttp11,
      before: text.slice(from, cookieEnd < 0 ? end : cookieStart),
      after: cookieEnd < 0 ? '' : text.slice(cookieEnd, end),
      keepAlive,
      bodyLength: length === undefined ? 0 : Number(length),
      notable,
      served,
      traits,
      keyTemplate: traits && keepAlive && length === undefined ? keyTemplateOf(traits) : undefined,
      logged: undefined,
      fields: undefined,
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

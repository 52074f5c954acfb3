import { endToEnd, type Fields } from '../policy/fields.js'
import { notableHeaders, type Peer, type RequestHead } from '../policy/request.js'
import type { Rules } from '../policy/rules.js'

/** Well under the HTTP server's own limit, so the two never disagree on what is too large. */
export const MAX_HEAD_BYTES = 16 * 1024

const REQUEST_LINE = /(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|PURGE) (\/[!-~]*) HTTP\/1\.([01])\r\n/y
const NAME = "[\\w!#$%&'*+.^`|~-]+"
const VALUE = '[\\t -~\\x80-\\xff]*'
/** Fields that bear on framing. llhttp reads Proxy-Connection as Connection. */
const FRAMING = ['connection', 'content-length', 'transfer-encoding', 'upgrade', 'expect', 'proxy-connection']

const trimmed = (value: string) => {
  let end = value.length
  while (end > 0 && (value[end - 1] === ' ' || value[end - 1] === '\t')) end--
  return value.slice(0, end)
}

/** A head that is plainly well formed, and whose end and body length are beyond doubt. */
export class PlainHead implements RequestHead {
  readonly notable: string[] = []
  keepAlive: boolean
  bodyLength = 0
  /** Where the head ends in the text. */
  end = 0
  #headers: Fields | undefined

  constructor(
    readonly method: string,
    readonly target: string,
    readonly isHttp11: boolean,
    readonly peer: Peer,
    private readonly text: string,
    private readonly fieldsStart: number,
  ) {
    this.keepAlive = isHttp11
  }

  get hasBody(): boolean {
    return this.bodyLength > 0
  }

  get headers(): Fields {
    if (this.#headers) return this.#headers
    const fields: string[] = []
    const { text } = this
    for (let at = this.fieldsStart; at < this.end - 2; ) {
      const colon = text.indexOf(':', at)
      const lineEnd = text.indexOf('\r', colon)
      let start = colon + 1
      while (text[start] === ' ' || text[start] === '\t') start++
      fields.push(text.slice(at, colon), trimmed(text.slice(start, lineEnd)))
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
    const notable = [...FRAMING, ...notableHeaders(rules)]
      .map((name) => name.replaceAll('-', '[-_.]'))
      .join('|')
    const other = `(?!(?:${notable}):)${NAME}:${VALUE}\\r\\n`
    this.#nextField = new RegExp(`(?:${other})*(?:(${NAME}):[ \\t]*(?![ \\t])(${VALUE})\\r\\n|\\r\\n)`, 'iy')
  }

  /** `text` has one character for each byte. Undefined if the head at `start` is incomplete or not plain. */
  read(text: string, start: number, peer: Peer): PlainHead | undefined {
    REQUEST_LINE.lastIndex = start
    const line = REQUEST_LINE.exec(text)
    if (!line) return undefined
    const head = new PlainHead(
      line[1] as string,
      line[2] as string,
      line[3] === '1',
      peer,
      text,
      REQUEST_LINE.lastIndex,
    )
    const nextField = this.#nextField
    nextField.lastIndex = REQUEST_LINE.lastIndex
    let hasConnection = false
    let hasLength = false
    for (;;) {
      const match = nextField.exec(text)
      if (!match) return undefined
      if (match[1] === undefined) break
      const name = match[1].toLowerCase()
      const value = match[2] as string
      if (name === 'connection') {
        const option = value.toLowerCase()
        if (hasConnection || (option !== 'keep-alive' && option !== 'close')) return undefined
        hasConnection = true
        head.keepAlive = option === 'keep-alive'
      } else if (name === 'content-length') {
        if (hasLength || !/^\d{1,15}$/.test(value)) return undefined
        hasLength = true
        head.bodyLength = Number(value)
      } else if (FRAMING.includes(name)) return undefined
      else head.notable.push(name, trimmed(value))
    }
    head.end = nextField.lastIndex
    return head.end - start <= MAX_HEAD_BYTES ? head : undefined
  }
}

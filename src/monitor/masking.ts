// The history is kept for a week and its report is sent on, so the names in it hold nothing that is one visitor's.
import { percentDecoded } from '../policy/rules.js'
import { nameOf, pathOf, queryPairs } from '../policy/target.js'

const ID = /^\d+$|\d{4}/
/** Most paths are plain words and short numbers, and need no closer look. */
const MAY_BE_SECRET = /[^a-z\d/._-]|[a-z]{32}|\d{7}|(?=[a-z\d]{8})[a-z]{0,31}\d/
const MAY_BE_ID_OR_SECRET = /[^a-z/._-]|[a-z]{32}/

/** Slugs are made of short words in lower case, and a model's name has one number. */
const isToken = (word: string) =>
  word.length >= 32 ||
  /\d{7}/.test(word) ||
  (word.length >= 5 && /(?:[A-Z][^A-Z]*){3}/.test(word)) ||
  (word.length >= 8 && /\d[a-z]+\d|^(?=.*\d)(?:[\da-f]+$|.{16})/i.test(word))

/** An e-mail address or a token, as far as its looks tell. */
export function looksSecret(part: string): boolean {
  const text = percentDecoded(part)
  return text.includes('@') || text.split(/[^a-z\d]+/i).some(isToken)
}

/** With `*` for each segment that may be a secret, or with `hidesIds` an id, and for a segment's parameters. */
export function maskedPath(target: string, hidesIds: boolean): string {
  const path = pathOf(target)
  const mayNeedMask = hidesIds ? MAY_BE_ID_OR_SECRET : MAY_BE_SECRET
  if (!mayNeedMask.test(path)) return path
  const mask = (segment: string) =>
    looksSecret(segment) || (hidesIds && ID.test(percentDecoded(segment))) ? '*' : segment
  return path
    .split('/')
    .map((segment) => (mayNeedMask.test(segment) ? mask(segment.replace(/;.*/, ';*')) : segment))
    .join('/')
}

/** The parameters' names alone. A token in base64 that ends in `=` passes for a name. */
export function maskedQuery(target: string): string {
  const names = queryPairs(target).map((pair) =>
    pair.includes('=') ? `${looksSecret(nameOf(pair)) ? '*' : nameOf(pair)}=` : '',
  )
  return names.length > 0 ? `?${names.join('&')}` : ''
}

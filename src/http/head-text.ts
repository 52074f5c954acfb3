import { STATUS_CODES } from 'node:http'
import { interned } from '../memo.js'
import { type Fields, trimmed } from './fields.js'

export function fieldLines(fields: Fields): string {
  let lines = ''
  for (let at = 0; at < fields.length; at += 2) lines += `${fields[at]}: ${fields[at + 1]}\r\n`
  return lines
}

/** The fields in well-formed lines, which may end with a blank one. */
export function fieldsIn(lines: string, from = 0): string[] {
  const fields: string[] = []
  for (let at = from; at < lines.length - 2; ) {
    const colon = lines.indexOf(':', at)
    const lineEnd = lines.indexOf('\r', colon)
    fields.push(interned(lines.slice(at, colon)), trimmed(lines, colon + 1, lineEnd))
    at = lineEnd + 2
  }
  return fields
}

export const headLead = (status: number, fields: Fields): string =>
  `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'unknown'}\r\n${fieldLines(fields)}`

export const headTail = (fields: Fields, connection?: string): string =>
  `${fieldLines(fields)}${connection ? `Connection: ${connection}\r\n` : ''}\r\n`

export const serialiseHead = (status: number, fields: Fields, connection?: string): string =>
  headLead(status, fields) + headTail([], connection)

import { STATUS_CODES } from 'node:http'
import type { Fields } from './fields.js'

export function fieldLines(fields: Fields): string {
  let lines = ''
  for (let at = 0; at < fields.length; at += 2) lines += `${fields[at]}: ${fields[at + 1]}\r\n`
  return lines
}

export const headLead = (status: number, fields: Fields): string =>
  `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? 'unknown'}\r\n${fieldLines(fields)}`

export const headTail = (fields: Fields, connection?: string): string =>
  `${fieldLines(fields)}${connection ? `Connection: ${connection}\r\n` : ''}\r\n`

export const serialiseHead = (status: number, fields: Fields, connection?: string): string =>
  headLead(status, fields) + headTail([], connection)

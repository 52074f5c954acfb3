import { readFileSync, statSync } from 'node:fs'
import { fileTrouble } from './files.js'
import { ConfigError } from './mistakes.js'

const MAX_FILE_MB = 16

export function readSettingsFile(file: string): string {
  const unreadable = (why: string) => new ConfigError([{ message: `cannot read ${file}: ${why}` }])
  try {
    if (statSync(file).size <= MAX_FILE_MB * 2 ** 20) return readFileSync(file, 'utf8')
  } catch (error) {
    throw unreadable(fileTrouble(error))
  }
  throw unreadable(`it is larger than ${MAX_FILE_MB}MB`)
}

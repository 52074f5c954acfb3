import { createHash } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import type { RuleSource } from '../policy/rules.js'

/** The code that judges a page and makes its head. A version number would miss an upgrade from git. */
const FOLDERS = ['../herd/', '../http/', '../policy/', '../store/']

let codeDigest: Buffer | undefined

function digestOfCode(): Buffer {
  const hash = createHash('sha1')
  for (const folder of FOLDERS.map((path) => new URL(path, import.meta.url)))
    for (const name of readdirSync(folder).sort())
      if (name.endsWith('.js')) hash.update(readFileSync(new URL(name, folder)))
  return hash.digest()
}

export function policyDigest(rules: RuleSource, jitter: number): string {
  codeDigest ??= digestOfCode()
  return createHash('sha1')
    .update(codeDigest)
    .update(JSON.stringify([rules, jitter]))
    .digest('base64url')
    .slice(0, 12)
}

import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { SITE } from './page.js'
import { scratchDirectory } from './processes.js'

/** Paths of a throwaway self-signed certificate and its key. */
export function makeCertificate() {
  const directory = scratchDirectory()
  const [cert, key] = [join(directory, 'cert.pem'), join(directory, 'key.pem')]
  const request = `req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${SITE}`
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'pipe' })
  return { cert, key }
}

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generate } from 'selfsigned'
import { scratchDirectory } from './proxy.js'

/** A self-signed certificate for `name`, as PEM text and as `files`. */
export async function certificate(t, name = 'localhost') {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 2, value: name }] }]
  const { cert, private: key } = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions,
  })
  const directory = scratchDirectory(t)
  const files = { cert: join(directory, 'cert.pem'), key: join(directory, 'key.pem') }
  writeFileSync(files.cert, cert)
  writeFileSync(files.key, key)
  return { cert, key, files }
}

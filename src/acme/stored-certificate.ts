import { z } from 'zod'
import { type Certificate, checkCertificate } from './certificate.js'

const stored = z.object({
  version: z.literal(1),
  id: z.string().regex(/^[0-9a-f]{32}$/),
  hosts: z.array(z.string()),
  obtainedAt: z.number(),
  cert: z.string(),
  key: z.string(),
})

/** The stored format, on disk and in Redis. */
export const encodeCertificate = ({ id, hosts, obtainedAt, cert, key }: Certificate): string =>
  JSON.stringify({ version: 1, id, hosts, obtainedAt, cert, key })

/** Undefined if the text is damaged or of another version. The parser's message could quote the key. */
export function decodeCertificate(text: string): Certificate | undefined {
  try {
    const { version: _, ...facts } = stored.parse(JSON.parse(text))
    return checkCertificate(facts)
  } catch {
    return undefined
  }
}

import { createHash, createPrivateKey, X509Certificate } from 'node:crypto'

export interface AcmeSettings {
  email: string
  /** The URL of the authority's directory. */
  directory: string
  /** PEM text. */
  ca?: string
}

export interface AcmeSite {
  name: string
  hosts: string[]
  acme: AcmeSettings
}

/** As PEM text. `cert` is the whole chain. */
export interface KeyPair {
  cert: string
  key: string
}

/** Its times are wall time, in milliseconds. */
export interface Certificate extends KeyPair {
  /** What was ordered: see `orderId`. */
  id: string
  hosts: string[]
  obtainedAt: number
  notBefore: number
  notAfter: number
}

export const digest = (...parts: string[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32)

/** The same hosts from the same authority are the same order, whatever the site is called. */
export const orderId = ({ hosts, acme }: AcmeSite): string => digest(acme.directory, ...hosts.toSorted())

/** Throws unless the certificate belongs to the key and covers the hosts, so that a bad one never replaces a good one. */
export function checkCertificate(facts: Omit<Certificate, 'notBefore' | 'notAfter'>): Certificate {
  const leaf = new X509Certificate(facts.cert)
  if (!leaf.checkPrivateKey(createPrivateKey(facts.key)))
    throw new Error('the certificate is for another key')
  const missing = facts.hosts.find((host) => !leaf.checkHost(host))
  if (missing) throw new Error(`the certificate does not cover ${missing}`)
  return { ...facts, notBefore: Date.parse(leaf.validFrom), notAfter: Date.parse(leaf.validTo) }
}

/** By the authority's clock first, since the machines' clocks need not agree. */
export const isNewer = (one: Certificate, other: Certificate | undefined): boolean =>
  !other || (one.notBefore - other.notBefore || one.obtainedAt - other.obtainedAt) > 0

/** What to serve while a site's own certificate is on order: the one that is good for most of its hosts. */
export function standIn(known: Iterable<Certificate>, hosts: string[], now: number): Certificate | undefined {
  const covered = (certificate: Certificate) =>
    hosts.filter((host) => certificate.hosts.includes(host)).length
  return [...known]
    .filter((certificate) => certificate.notAfter > now && covered(certificate) > 0)
    .sort((a, b) => covered(b) - covered(a) || b.notBefore - a.notBefore)[0]
}

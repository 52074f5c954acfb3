import { createPrivateKey, randomUUID } from 'node:crypto'
import { chmod, mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Logger } from 'pino'
import { replaceFile } from '../replace-file.js'
import { type AcmeSettings, type Certificate, digest } from './certificate.js'
import { messageOf } from './failure.js'
import { newPrivateKey } from './private-key.js'
import { decodeCertificate, encodeCertificate } from './stored-certificate.js'

const CERTIFICATE_FILE = /^certificate-\w+-v1\.json$/
const KEEP_EXPIRED_MS = 30 * 86_400_000

/** Certificates and account keys, in a directory that only this user can read. Memory covers for a bad disk. */
export class Vault {
  readonly #directory: string
  readonly #log: Logger
  readonly #certificates = new Map<string, Certificate>()
  readonly #unsaved = new Set<string>()
  readonly #accountKeys = new Map<string, Promise<string>>()

  constructor(directory: string, log: Logger) {
    this.#directory = directory
    this.#log = log
  }

  /** By order id, those of sites that have gone too: they may come back, or stand in for a site's next one. */
  get certificates(): ReadonlyMap<string, Certificate> {
    return this.#certificates
  }

  /** Reads every certificate, and deletes those that expired long ago. Never rejects. */
  async load(now: number): Promise<void> {
    const names = await readdir(this.#directory).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT')
        this.#log.error({ reason: messageOf(error) }, 'cannot read the certificates')
      return []
    })
    for (const name of names.filter((name) => CERTIFICATE_FILE.test(name))) {
      const file = join(this.#directory, name)
      const certificate = await readFile(file, 'utf8').then(decodeCertificate, () => undefined)
      if (!certificate) this.#log.warn({ file }, 'ignoring a certificate file that is damaged or unreadable')
      else if (certificate.notAfter + KEEP_EXPIRED_MS < now) await rm(file).catch(() => {})
      else this.#certificates.set(certificate.id, certificate)
    }
  }

  /** Holds it in memory, until `save`. */
  put(certificate: Certificate): void {
    this.#certificates.set(certificate.id, certificate)
    this.#unsaved.add(certificate.id)
  }

  /** Does nothing if the disk has it already. */
  async save(id: string): Promise<void> {
    const certificate = this.#certificates.get(id)
    if (!certificate || !this.#unsaved.has(id)) return
    await this.#write(`certificate-${id}-v1.json`, encodeCertificate(certificate))
    this.#unsaved.delete(id)
  }

  /** One account for each authority and address, made at first use. */
  accountKey({ directory, email }: AcmeSettings): Promise<string> {
    const name = `account-${digest(directory, email)}-v1.pem`
    const key = this.#accountKeys.get(name) ?? this.#readOrMakeKey(name)
    this.#accountKeys.set(name, key)
    return key
  }

  async #readOrMakeKey(name: string): Promise<string> {
    try {
      const key = await readFile(join(this.#directory, name), 'utf8')
      createPrivateKey(key)
      return key
    } catch {
      const key = newPrivateKey()
      // An account is free to replace, and a disk that fails is reported with the certificate.
      await this.#write(name, key).catch(() => {})
      return key
    }
  }

  async #write(name: string, text: string): Promise<void> {
    await mkdir(this.#directory, { recursive: true, mode: 0o700 })
    await chmod(this.#directory, 0o700)
    // A name of its own, since one user's proxies share the default directory.
    const draft = join(this.#directory, `${randomUUID()}.new`)
    await replaceFile(join(this.#directory, name), text, { draft })
  }
}

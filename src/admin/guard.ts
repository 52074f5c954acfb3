import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { hostnameOf } from '../policy/target.js'
import { Refusal } from './refusal.js'

const LOOPBACK_NAME = /^(localhost|127(\.\d+){3}|\[::1\])$/

/** Turns away what a page on another site can make a browser send. */
export function refuseForeign({ host = '', origin }: IncomingHttpHeaders, token: string | undefined): void {
  // With DNS rebinding, another site's Origin and Host agree. Only the name gives it away.
  if (token === undefined && !LOOPBACK_NAME.test(hostnameOf(host.toLowerCase()) ?? ''))
    throw new Refusal(403, 'foreign Host: use localhost or 127.0.0.1, or set admin.token')
  if (origin === undefined) return
  const page = URL.parse(origin)
  if (!page?.host || page.host !== URL.parse(`${page.protocol}//${host}`)?.host)
    throw new Refusal(403, 'foreign Origin: only pages served by this listener may call it')
}

/** Digests have one length, so that comparing them tells nothing of the token's. */
const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest()

export function requireToken({ authorization = '' }: IncomingHttpHeaders, token: string | undefined): void {
  if (token === undefined) return
  const [, given] = /^bearer +(.+)$/i.exec(authorization) ?? []
  if (given === undefined)
    throw new Refusal(401, 'a token is needed: send "Authorization: Bearer <admin.token>"')
  if (!timingSafeEqual(digest(Buffer.from(given, 'latin1')), digest(Buffer.from(token.trim()))))
    throw new Refusal(401, 'wrong token')
}

import { type Fields, field } from '../http/fields.js'
import type { CacheKey } from '../policy/key.js'
import type { ResponseHead } from '../policy/lifetime.js'
import { classify, type FetchBasis, headWith } from '../policy/request.js'
import type { Rules } from '../policy/rules.js'
import { unlistedHeaders } from '../policy/script.js'
import { hostnameOf } from '../policy/target.js'
import { variantKey, varyNames } from '../policy/vary.js'

/** The version in the envelope of a page, on disk and in Redis. */
export const RECORD_VERSION = 2

/**
 * A key and the response to it. It holds nothing else of any visitor's request, and no lifetime: whoever reads it
 * judges it by the rules in force.
 */
export interface PageRecord extends ResponseHead {
  id: string
  key: CacheKey
  basis: FetchBasis
  tags: string[]
  /** Milliseconds from sending the request until the whole body had come. */
  buildMs: number
  /** The random number behind its jitter, in [0, 1). */
  draw: number
  /** Set if it was built so soon after a purge that it counts as purged again, this long after it arrived. */
  purgedAfter?: number
  /** The ETag made from its body if the origin gave no validator, so that each reader need not hash it again. */
  contentTag?: string
}

/** Version 1 kept the first visitor's headers, all of which the origin had been sent. */
interface RecordV1
  extends Pick<PageRecord, 'id' | 'status' | 'headers' | 'tags' | 'delay' | 'buildMs' | 'draw'> {
  scheme: string
  target: string
  /** Those headers, as JSON. */
  request: string
  visitor: string
  anonymous: boolean
}

export type AnyRecord = PageRecord | RecordV1

function fromVersion1(old: RecordV1, rules: Rules, wallTime: number): PageRecord | undefined {
  const { id, status, headers, tags, delay, buildMs, draw, target } = old
  const sent: Fields = JSON.parse(old.request)
  const peer = { address: old.visitor, secure: old.scheme === 'https' }
  const request = classify(rules, headWith('GET', target, peer, sent))
  if (request?.mayUse !== 'any') return undefined
  if (request.key.target !== target || request.key.cookies !== request.head.cookie) return undefined
  const names = varyNames(request, headers)
  const isShaped = !old.anonymous || unlistedHeaders(rules, sent).some((name) => !names.includes(name))
  const basis = isShaped || request.basis === 'request' ? 'request' : 'key'
  return { id, key: variantKey(request, names), basis, status, headers, tags, wallTime, delay, buildMs, draw }
}

export function hostnameOfRecord(record: AnyRecord): string {
  const host = 'key' in record ? record.key.host : field(JSON.parse(record.request), 'host')
  return hostnameOf(host?.toLowerCase() ?? '') ?? ''
}

/** A record of any version in today's form. `wallTime` is when it arrived. Undefined if `rules` would not share it. */
export function migrated(record: AnyRecord, rules: Rules, wallTime: number): PageRecord | undefined {
  return 'key' in record ? record : fromVersion1(record, rules, wallTime)
}

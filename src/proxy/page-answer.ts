import { acceptedCodings } from '../policy/conditional.js'
import { type Fields, field } from '../policy/fields.js'
import type { Ask } from '../policy/request.js'
import { withOwnParameters } from '../policy/stored.js'
import type { Page } from '../store/page.js'
import type { Rendition } from '../store/rendition.js'
import { type Answer, finish, type Note, wholeAnswer } from './answer.js'

export function renditionFor(page: Page, ask: Ask): Rendition {
  const { renditions } = page
  if (!page.compressible || (ask.conditions && field(ask.head.notable, 'range') !== undefined))
    return renditions.identity
  for (const coding of acceptedCodings(ask.acceptEncoding)) {
    const rendition = renditions[coding]
    if (rendition) return rendition
  }
  return renditions.identity
}

export const ageOf = (bornAt: number, now: number): number => Math.max(0, Math.floor((now - bornAt) / 1000))

/** Whole seconds of freshness left, ticking with Age. Negative once stale. */
function ttlOf({ bornAt, expiry }: Page, now: number): number {
  const left = Math.floor((expiry.freshUntil - bornAt) / 1000) - ageOf(bornAt, now)
  return now < expiry.freshUntil ? Math.max(0, left) : Math.min(-1, left)
}

const ageField = (page: Page, now: number) => ['Age', String(ageOf(page.bornAt, now))]
const timed = (note: Note, page: Page, now: number): Note => ({
  ...note,
  parameters: `${note.parameters}; ttl=${ttlOf(page, now)}`,
})

export function pageAnswer(page: Page, ask: Ask, note: Note, now: number, withheld: Fields = []): Answer {
  const { status } = page
  const { headers, body } = renditionFor(page, ask)
  const all = [...withOwnParameters(ask, status, headers), ...withheld, ...ageField(page, now)]
  const answer = wholeAnswer(ask, status, all, body, timed(note, page, now), now)
  answer.page = page
  return answer
}

/** What `pageAnswer` adds to a rendition's own fields for a hit on the whole of it. */
export function hitFields(page: Page, body: Buffer, now: number): Fields {
  return finish(page.status, ageField(page, now), body.length, body, timed(hitNote(page, now), page, now))
    .headers
}

const HIT: Note = { outcome: 'hit', parameters: 'hit', atOnce: true }
const STALE: Note = { outcome: 'stale', parameters: 'hit', atOnce: true, detail: 'stale-while-revalidate' }
const PURGED: Note = { outcome: 'stale', parameters: 'hit', atOnce: true, detail: 'purge-grace' }

export function hitNote(page: Page, now: number): Note {
  if (now < page.expiry.freshUntil) return HIT
  return page.purgedAt === undefined ? STALE : PURGED
}

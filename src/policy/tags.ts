import { eachField, type Fields } from '../http/fields.js'
import { remembering } from '../memo.js'

const TAG_HEADERS = new Set([
  'surrogate-key',
  'x-cache-tags',
  'cache-tag',
  'cache-tags',
  'xkey',
  'x-litespeed-tag',
])

export const isTagHeader = (lowerName: string): boolean => TAG_HEADERS.has(lowerName)

export const splitTags = (value: string): string[] => value.match(/[^\s,|]+/g) ?? []

/** Most pages have the same few hundred, so the strings are shared. */
export const sharedTag = remembering((tag) => tag)

let lastTags: string[] = []

/** Pages that are built in a row often have the same, and then share one list, which must not be changed. */
export function sharedTags(tags: string[]): string[] {
  if (tags.length !== lastTags.length || tags.some((tag, at) => tag !== lastTags[at])) lastTags = tags
  return lastTags
}

/** The tags that a response gives its page (rule 19). */
export function tagsOf(headers: Fields): string[] {
  const tags: string[] = []
  eachField(headers, (name, value) => {
    if (isTagHeader(name)) for (const tag of splitTags(value)) tags.push(sharedTag(tag))
  })
  return tags
}

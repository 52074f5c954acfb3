import { setImmediate as nextTurn } from 'node:timers/promises'

const SLICE_MS = 2
const CHECK_EVERY = 16

/** Visits the items without holding up hits. Of a set that grows meanwhile, it visits no more than there were. */
export async function inSlices<T>(
  items: ReadonlySet<T> | readonly T[],
  visit: (item: T) => void,
): Promise<void> {
  let left = 'size' in items ? items.size : items.length
  let sliceEnd = performance.now() + SLICE_MS
  for (const item of items) {
    if (left-- === 0) break
    visit(item)
    if (left % CHECK_EVERY > 0 || performance.now() < sliceEnd) continue
    await nextTurn()
    sliceEnd = performance.now() + SLICE_MS
  }
}

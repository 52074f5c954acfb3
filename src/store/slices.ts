import { setImmediate as nextTurn } from 'node:timers/promises'

const SLICE_MS = 2
const CHECK_EVERY = 16

/** Visits the items without holding up hits. */
export async function inSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let visited = 0
  let sliceEnd = performance.now() + SLICE_MS
  for (const item of items) {
    visit(item)
    if (++visited % CHECK_EVERY > 0 || performance.now() < sliceEnd) continue
    await nextTurn()
    sliceEnd = performance.now() + SLICE_MS
  }
}

import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { useCollector } from './garbage.js'

/** For a child's environment. glibc would give each thread an arena, and each would keep the most that it ever held. */
export const ONE_ARENA = { MALLOC_ARENA_MAX: '1' }

/** Only for a process that is Herdgate's own. */
export function tuneHeap(): void {
  // After a run of misses V8 takes requests for long-lived, and from then on every hit litters the old space.
  setFlagsFromString('--no-allocation-site-pretenuring')
  // Dead buffers are then free when a collection returns, and not when another thread gets round to them.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping')
  setFlagsFromString('--expose-gc')
  useCollector({
    collect: runInNewContext('gc'),
    growBy: (percent) => setFlagsFromString(`--heap-growing-percent=${percent}`),
  })
}

/** For one of several processes, in which V8's usual trade of memory for speed would be paid several times. */
export function spareMemory(isFrugal: boolean): void {
  // Optimising undici's parser takes 50 MB for a moment, and the allocator keeps a third of that.
  setFlagsFromString('--no-wasm-dynamic-tiering')
  setFlagsFromString('--no-wasm-tier-up')
  // The old generation is compacted more often, and grows in smaller steps.
  if (isFrugal) setFlagsFromString('--optimize-for-size')
}

/** For a worker's command line. V8's default would add some 35 MB to each. */
export const smallNursery = (isFrugal: boolean): string => `--max-semi-space-size=${isFrugal ? 2 : 4}`

/**
 * While modules load, V8 doubles the young generation, up to 32 MB, and takes 8 MB to optimise Node's loader. This stops
 * both until the result is called. The young generation's limit can be set only on a command line.
 */
export function holdBackV8(): (mayNurseryGrow: boolean) => void {
  setFlagsFromString('--semi-space-growth-factor=1')
  // No function has this name. Unlike --no-opt, it can be undone without overruling Node's command line.
  setFlagsFromString('--turbo-filter=~')
  return (mayNurseryGrow) => {
    setFlagsFromString('--turbo-filter=*')
    if (mayNurseryGrow) setFlagsFromString('--semi-space-growth-factor=2')
  }
}

import { setFlagsFromString } from 'node:v8'

/**
 * On a large machine V8 lets garbage reach three times the live heap before it collects, which would make
 * nonsense of `cache.maxMemory`. Only for a process that is Herdgate's own.
 */
export function keepHeapTight(): void {
  setFlagsFromString('--heap-growing-percent=50')
}

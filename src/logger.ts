import { openSync } from 'node:fs'
import { destination, type Logger, pino } from 'pino'
import type { Config } from './config/schema.js'

/** Lines beyond this are dropped: a log that cannot keep up must not stall or sink the proxy. */
const MAX_UNWRITTEN_BYTES = 16 * 2 ** 20
/** POSIX keeps writes to a pipe whole up to this size, so workers' lines do not interleave. */
const ATOMIC_WRITE_BYTES = 4096

/** Appends to a file, or to standard output. */
export function openLogStream(
  file: string | undefined,
  onError: (error: Error) => void,
): ReturnType<typeof destination> {
  const fd = file === undefined ? 1 : openSync(file, 'a', 0o600)
  const maxWrite = file === undefined ? ATOMIC_WRITE_BYTES : undefined
  return destination({ dest: fd, sync: false, maxLength: MAX_UNWRITTEN_BYTES, maxWrite }).on('error', onError)
}

/** Readable on a terminal, JSON otherwise. */
export async function createLogger({ level }: Config['log']): Promise<Logger> {
  if (!process.stdout.isTTY)
    return pino(
      { level },
      openLogStream(undefined, () => {}),
    )
  const { PinoPretty } = await import('pino-pretty')
  return pino(
    { level },
    PinoPretty({ ignore: 'pid,hostname', singleLine: true, translateTime: 'SYS:HH:MM:ss' }),
  )
}

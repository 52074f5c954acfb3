import { constants, type FileHandle, open } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { extname } from 'node:path'
import { Body } from '../http/body.js'
import type { Fields } from '../http/fields.js'
import { entityTagOf } from './entity-tag.js'
import { type RefusedPath, refused, type StaticFile } from './route.js'

const require = createRequire(import.meta.url)

/** The table is loaded for the first file, since it takes 1 MB and a proxy without a root has no use for it. */
function contentTypeOf(name: string): string {
  const { contentType }: typeof import('mime-types') = require('mime-types')
  return contentType(extname(name)) || 'application/octet-stream'
}

/** The path was checked with its links followed. One that has become a link or a pipe since must not be read. */
const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK
const PART_BYTES = 128 * 1024
const SNIFFED_BYTES = 64
const PHP_SOURCE = /^(?:\xef\xbb\xbf)?(?:#!.*\n)?\s*<\?(?:php\s|=|\s)/i

/** A file as it was when it was opened. `whole`, `stream` or `close` must follow. */
export interface OpenFile {
  kind: 'open'
  handle: FileHandle
  size: number
  etag: string
  headers: Fields
}

/** A copy of a script can have any name. */
async function holdsPhp(handle: FileHandle): Promise<boolean> {
  const { buffer, bytesRead } = await handle.read({ buffer: Buffer.alloc(SNIFFED_BYTES), position: 0 })
  return PHP_SOURCE.test(buffer.toString('latin1', 0, bytesRead))
}

function refusalFor({ code, message }: NodeJS.ErrnoException): RefusedPath {
  if (code === 'ENOENT') return refused(404, 'no-such-file')
  return refused(code === 'EACCES' || code === 'ELOOP' ? 403 : 503, 'file-unreadable', message)
}

export async function openFile(
  { path, name }: StaticFile,
  wallTime: number,
): Promise<OpenFile | RefusedPath> {
  let handle: FileHandle | undefined
  try {
    handle = await open(path, FLAGS)
    const stats = await handle.stat()
    if (!stats.isFile() || (await holdsPhp(handle))) {
      await handle.close()
      return refused(403, 'private-file')
    }
    const etag = entityTagOf(stats)
    // biome-ignore format: a name and its value on each line
    const headers = [
      'Date', new Date(wallTime).toUTCString(),
      'Content-Type', contentTypeOf(name),
      'Last-Modified', new Date(Math.min(stats.mtimeMs, wallTime)).toUTCString(),
      'ETag', etag,
      'Accept-Ranges', 'bytes',
      'X-Content-Type-Options', 'nosniff',
    ]
    return { kind: 'open', handle, size: stats.size, etag, headers }
  } catch (error) {
    await handle?.close()
    return refusalFor(error as NodeJS.ErrnoException)
  }
}

/** Undefined if the file has shrunk. */
export async function whole({ handle, size }: OpenFile): Promise<Buffer | undefined> {
  try {
    const { buffer, bytesRead } = await handle.read({ buffer: Buffer.allocUnsafe(size), position: 0 })
    return bytesRead === size ? buffer : undefined
  } finally {
    await handle.close()
  }
}

/** Reads from `start` to `end`, both included, as fast as the body's readers take it. */
export function stream({ handle }: OpenFile, start: number, end: number): Body {
  const source = handle.createReadStream({ start, end, highWaterMark: PART_BYTES })
  const body = new Body({ resume: () => source.resume(), abort: () => source.destroy() })
  source.on('data', (part) => body.push(part as Buffer) || source.pause())
  source.on('error', () => body.end('cut'))
  source.on('close', () => body.end(body.size === end - start + 1 ? 'whole' : 'cut'))
  return body
}

import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { MAX_DOCUMENT_BYTES } from './limits.js'

/** The file's lines, less blank ones and # comments. A line that is not a URL fails when its turn comes. */
export async function readUrlFile(path: string): Promise<string[]> {
  const bytes = await buffer(createReadStream(path, { end: MAX_DOCUMENT_BYTES })).catch((error: Error) => {
    throw new Error(`cannot read ${path}: ${error.message}`)
  })
  if (bytes.length > MAX_DOCUMENT_BYTES) throw new Error(`${path} is larger than ${MAX_DOCUMENT_BYTES} bytes`)
  if (bytes.includes(0)) throw new Error(`${path} is not UTF-8 text; save the file as UTF-8`)
  return new TextDecoder()
    .decode(bytes)
    .split(/[\r\n]+/)
    .map((line) => line.replace(/(?:^|\s)#.*/, '').trim())
    .filter((line) => line !== '')
}

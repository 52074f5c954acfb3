import { setImmediate as nextTurn } from 'node:timers/promises'
import { promisify } from 'node:util'
import { gunzip } from 'node:zlib'
import sax from 'sax'
import { MAX_DOCUMENT_BYTES } from './limits.js'

interface Sitemap {
  /** Whether the locations are further sitemaps rather than pages. */
  isIndex: boolean
  locations: string[]
}

/** Hits are answered between slices. */
const SLICE_BYTES = 16 * 1024
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b])
const ROOT = /^((?:[^:]+:)?)(urlset|sitemapindex)$/

async function unpacked(body: Buffer): Promise<Buffer> {
  if (!body.subarray(0, 2).equals(GZIP_MAGIC)) return body
  return promisify(gunzip)(body, { maxOutputLength: MAX_DOCUMENT_BYTES }).catch((error) => {
    const tooLarge = error.code === 'ERR_BUFFER_TOO_LARGE'
    throw new Error(tooLarge ? `larger than ${MAX_DOCUMENT_BYTES} bytes` : `bad gzip: ${error.message}`)
  })
}

/** Reads a sitemap or an index, gzipped or not (sitemaps.org/protocol.html). */
export async function parseSitemap(body: Buffer): Promise<Sitemap> {
  const parser = sax.parser(true)
  let sitemap: Sitemap | undefined
  let locTag = ''
  let depth = 0
  let location: string | undefined
  parser.onopentag = ({ name }) => {
    if (depth++ === 0) {
      const [, prefix, kind] = ROOT.exec(name) ?? []
      if (!kind) throw new Error(`not a sitemap: it starts with <${name.slice(0, 40)}>`)
      sitemap ??= { isIndex: kind === 'sitemapindex', locations: [] }
      locTag = `${prefix}loc`
    }
    // An image's or a video's <loc> lies deeper, or has another prefix.
    if (depth === 3 && name === locTag) location = ''
  }
  parser.ontext = parser.oncdata = (text) => {
    if (location !== undefined) location += text
  }
  parser.onclosetag = () => {
    // Copied, since a slice would keep the whole document in memory.
    if (location?.trim()) sitemap?.locations.push(Buffer.from(location.trim()).toString())
    location = undefined
    depth--
  }
  parser.onerror = ({ message }) => {
    throw new Error(`not valid XML at line ${parser.line + 1}: ${message.split('\n')[0]}`)
  }

  const bytes = await unpacked(body)
  const decoder = new TextDecoder()
  for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
    parser.write(decoder.decode(bytes.subarray(start, start + SLICE_BYTES), { stream: true }))
    await nextTurn()
  }
  parser.close()
  if (!sitemap) throw new Error('not a sitemap: it is empty')
  return sitemap
}

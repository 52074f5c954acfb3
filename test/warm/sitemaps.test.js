import { gzipSync } from 'node:zlib'
import t from 'tap'
import { MAX_DOCUMENT_BYTES, MAX_SITEMAPS } from '../../dist/warm/limits.js'
import { parseSitemap } from '../../dist/warm/sitemap-xml.js'
import { adminSite } from '../support/admin.js'
import { CACHEABLE, scriptedOrigin } from '../support/origin.js'
import { times } from '../support/waiting.js'

const SITE = 'http://shop.test'
const listing = (root, item) => (urls) =>
  `<${root}>${urls.map((url) => `<${item}><loc>${url}</loc></${item}>`).join('')}</${root}>`
const urlset = listing('urlset', 'url')
const index = listing('sitemapindex', 'sitemap')
const locationsIn = async (text) => (await parseSitemap(Buffer.from(text))).locations

t.test('a sitemap as plugins write it', async (t) => {
  const xml = `\ufeff\r\n<?xml version="1.0" encoding="UTF-8"?><?xml-stylesheet href="/s.xsl"?>\r
    <urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:i" xmlns:video="urn:v">
      <!-- <url><loc>${SITE}/comment</loc></url> -->
      <url><loc>\r\n  ${SITE}/a?x=1&amp;y=2&#038;z=&#x33;  </loc><lastmod>2024-01-01</lastmod>
        <image:image><image:loc>${SITE}/a.png</image:loc></image:image>
        <video xmlns="urn:v"><loc>${SITE}/a.mp4</loc></video><image:loc>${SITE}/b.png</image:loc>
      </url>
      <url><loc><![CDATA[${SITE}/café?a&amp;b]]></loc></url><url><loc/></url>
    </urlset><!-- cached -->`
  const expected = [`${SITE}/a?x=1&y=2&z=3`, `${SITE}/café?a&amp;b`]
  t.same(await locationsIn(xml), expected)
  t.same(await locationsIn(gzipSync(xml)), expected)
  t.same(await locationsIn('<s:urlset xmlns:s="urn:s"><s:url><s:loc>/a</s:loc></s:url></s:urlset>'), ['/a'])
  t.same(await locationsIn('<urlset/>'), [])
})

t.test('a character that straddles two slices is kept whole', async (t) => {
  const urls = times(2000, (n) => `${SITE}/${'茶'.repeat(30)}${n}`)
  t.same(await locationsIn(urlset(urls)), urls)
})

t.test('what is not a sitemap is refused by name', async (t) => {
  const cases = [
    ['', /empty/],
    ['<!doctype html><html><p>Oops', /starts with <html>/],
    ['Warning: something in PHP', /not valid XML at line 1/],
    [urlset(['/a']).slice(0, -5), /not valid XML/],
    [`<!DOCTYPE urlset [<!ENTITY a "aaaa">]>${urlset(['&a;'])}`, /not valid XML.*entity/],
    [gzipSync(urlset(['/a'])).subarray(0, 20), /bad gzip/],
    [gzipSync(Buffer.alloc(MAX_DOCUMENT_BYTES + 1), { level: 1 }), /larger than/],
  ]
  for (const [body, message] of cases) await t.rejects(locationsIn(body), message)
})

t.test('indexes, redirects and loops are followed to their end, at the origin alone', async (t) => {
  const bystander = await scriptedOrigin(t, [{}])
  const documents = {
    '/sitemap.xml': { status: 301, headers: { location: '/index.xml' } },
    '/index.xml': {
      body: index([
        ...['index.xml', 'posts.xml.gz', 'gone.xml', 'round.xml', 'away.xml'].map(
          (name) => `${SITE}/${name}`,
        ),
        `${bystander.url}/pages.xml`,
      ]),
    },
    '/posts.xml.gz': { body: gzipSync(urlset([`${SITE}/a`, `${SITE}/a`, '/b', `${SITE}//c/%2e`])) },
    '/gone.xml': { status: 404 },
    '/round.xml': { status: 302, headers: { location: '/round.xml' } },
    '/away.xml': { status: 302, headers: { location: `${bystander.url}/pages.xml` } },
    '/pages.xml': { body: urlset([`${bystander.url}/d`]) },
  }
  const { admin, origin } = await adminSite(t, ({ url }) => documents[url] ?? { headers: CACHEABLE })
  const { events, problems, done } = await admin.warm({ sitemap: [`${SITE}/sitemap.xml`], concurrency: 1 })
  t.same(events[0], { type: 'plan', total: 4 })
  t.same(problems, [
    { type: 'problem', source: `${SITE}/gone.xml`, message: 'the origin answered 404' },
    { type: 'problem', source: `${SITE}/round.xml`, message: 'more than 5 redirects' },
  ])
  t.same(done, { type: 'done', fresh: 0, built: 4, uncacheable: 0, failed: 0 })
  t.same(origin.seen.slice(-4), ['GET /a', 'GET /b', 'GET //c/%2e', 'GET /d'])
  t.same(bystander.seen, [])
})

t.test('a sitemap that the origin sends with Content-Encoding', async (t) => {
  const packed = { headers: { 'content-encoding': 'gzip' }, body: gzipSync(urlset(['/a'])) }
  const { admin } = await adminSite(t, [packed, { headers: CACHEABLE }])
  t.match((await admin.warm({ sitemap: `${SITE}/sitemap.xml` })).done, { built: 1 })
})

t.test('an index that names too many sitemaps is cut off', async (t) => {
  const body = index(times(MAX_SITEMAPS + 10, (n) => `mailto:${n}`))
  const { admin } = await adminSite(t, [{ body }])
  const { problems } = await admin.warm({ sitemap: `${SITE}/sitemap.xml` })
  t.match(problems[0], { message: /more than 5000 sitemaps/ })
  t.equal(problems.length, MAX_SITEMAPS)
})

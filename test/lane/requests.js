import fc from 'fast-check'

const weighted = (usual, ...odd) =>
  fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...usual) },
    { weight: 1, arbitrary: fc.constantFrom(...odd) },
  )

const line = weighted(
  [
    'Accept-Encoding: gzip, br',
    'accept-encoding:gzip',
    'Cookie: _ga=1; _fbp=2',
    'Cookie: session=ann',
    'COOKIE:\t lang=de \t',
    'Cookie:',
    'User-Agent: Mobile',
    'Accept: application/json',
    'X-Shade: dark',
    'x-shade:  pale  ',
    'X-Other: caf\xe9',
    'X-Empty:',
    'If-None-Match: "v1"',
    'Range: bytes=1-3',
    'Authorization: Basic YQ==',
    'X-Forwarded-Proto: https',
    'Connection: keep-alive',
    'X_WP_Nonce: 1',
    'Content-Length: 0',
  ],
  'Connection: close',
  'Connection: close ',
  'Connection: x-shade',
  'Connection: cookie, keep-alive',
  'Proxy-Connection: close',
  'Host: other.test',
  'Cookie : session=ann',
  ' folded',
  'No colon',
  ': nameless',
  'Bad Name: 1',
  'X: a\x00b',
  'X: a\x7fb',
  'X: a\rb',
  'X: a\nCookie: session=ann',
  'Content-Length: 1x',
  'Content-Length: +0',
  'Content-Length: 0 ',
  'Transfer-Encoding: identity',
  'Upgrade: h2c',
  'Keep-Alive: 5',
  `X-Long: ${'a'.repeat(17_000)}`,
  `X-Longer: ${'a'.repeat(34_000)}`,
)

const SMUGGLED = 'GET /smuggled HTTP/1.1\r\nHost: shop.test\r\n\r\n'

const framedBody = fc.oneof(
  { weight: 6, arbitrary: fc.constant('\r\n') },
  {
    weight: 2,
    arbitrary: fc
      .constantFrom('a=1', SMUGGLED)
      .map((body) => `Content-Length: ${body.length}\r\n\r\n${body}`),
  },
  {
    weight: 1,
    arbitrary: fc.constantFrom(
      `Transfer-Encoding: chunked\r\n\r\n${SMUGGLED.length.toString(16)}\r\n${SMUGGLED}\r\n0\r\n\r\n`,
      'Transfer-Encoding: chunked\r\n\r\nzz\r\n',
      'Expect: 100-continue\r\nContent-Length: 3\r\n\r\na=1',
      'Content-Length: 3\r\n\r\na=1\r\n',
      '\n',
    ),
  },
)

/** One request, usually plain and sometimes odd or malformed. */
export const request = fc
  .record({
    method: weighted(
      ['GET', 'GET', 'GET', 'GET', 'HEAD', 'POST'],
      'PUT',
      'PURGE',
      'OPTIONS',
      'get',
      'BREW',
      ' GET',
    ),
    target: weighted(
      [
        '/page',
        '/page',
        '/page?utm_source=a',
        '/varies',
        '/private',
        '/moved?gclid=1',
        '/file.css',
        '/empty',
        '/wp-admin/',
      ],
      '//page',
      '/%zz',
      '/caf\xe9',
      '/page#top',
      '/a b',
      'page',
      'http://shop.test/page',
      '/\x7f',
    ),
    version: weighted(['HTTP/1.1'], 'HTTP/1.0', 'HTTP/1.0', 'HTTP/1.2', 'HTTP/2.0', 'http/1.1', 'HTTP/1.1 '),
    host: weighted(['Host: shop.test\r\n', 'host:SHOP.test \r\n'], '', 'Host: a b\r\n', 'Host:\r\n'),
    lines: fc.array(line, { maxLength: 4 }),
    rest: framedBody,
  })
  .map(
    ({ method, target, version, host, lines, rest }) =>
      `${method} ${target} ${version}\r\n${host}${lines.map((text) => `${text}\r\n`).join('')}${rest}`,
  )

function edited(text, [where, removed, added]) {
  const at = where % text.length
  return text.slice(0, at) + added + text.slice(at + removed)
}

/** A request, and the same with a few bytes replaced, added or removed. */
export const mutatedRequest = fc
  .tuple(
    request,
    fc.array(
      fc.tuple(
        fc.nat(),
        fc.nat(1),
        fc.oneof(
          fc.constantFrom('', ' ', '\t', '\r', '\n', '\r\n', ':'),
          fc.nat(255).map((code) => String.fromCharCode(code)),
        ),
      ),
      { maxLength: 2 },
    ),
  )
  .map(([text, edits]) => [text, edits.reduce(edited, text)])

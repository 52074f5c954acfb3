import { once } from 'node:events'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import { setBaseUrl, setFetch } from 'http-cache-tests/client/config.mjs'
import { makeCacheTest, testResults } from 'http-cache-tests/client/test.mjs'
import handleConfig from 'http-cache-tests/server/handle-config.mjs'
import handleState from 'http-cache-tests/server/handle-state.mjs'
import handleTest from 'http-cache-tests/server/handle-test.mjs'
import standardGroups from 'http-cache-tests/tests/index.mjs'
import surrogateGroup from 'http-cache-tests/tests/surrogate-control.mjs'

const AT_ONCE = 100

/** The tests that apply to a proxy. Those that name no kind are required. */
export const suiteTests = [...standardGroups, surrogateGroup]
  .flatMap((group) => group.tests)
  .filter((test) => !test.browser_only)
  .map((test) => ({ kind: 'required', ...test }))

const handlers = { config: handleConfig, state: handleState, test: handleTest }

// The suite's own client library: the built-in fetch would add and refuse headers.
const suiteFetch = createRequire(import.meta.resolve('http-cache-tests/cli.mjs'))('node-fetch')

/** The suite's origin. Its own start script would listen on every interface. */
export async function suiteOrigin(t) {
  const server = createServer((request, response) => {
    const [, part, ...rest] = request.url.split('?')[0].split('/')
    handlers[part](rest, request, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** Runs the tests through a proxy, replacing any earlier result for them. */
export async function runSuite(proxyUrl, tests) {
  setFetch(suiteFetch)
  setBaseUrl(proxyUrl)
  for (const { id } of tests) delete testResults[id]
  for (let first = 0; first < tests.length; first += AT_ONCE) {
    // The suite writes into the tests that it runs.
    await Promise.all(structuredClone(tests.slice(first, first + AT_ONCE)).map(makeCacheTest))
  }
}

/** Why a test failed, if it did. As in the suite's own reports, it fails with those that it depends on. */
export function failureOf(id) {
  if (testResults[id] !== true) return testResults[id]?.join(': ') ?? 'not run'
  const missing = suiteTests.find((test) => test.id === id).depends_on?.find(failureOf)
  return missing && `depends on ${missing}`
}

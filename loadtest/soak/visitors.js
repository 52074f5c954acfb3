// The soak's traffic, and the judgement of each answer.
import { randomInt, randomUUID } from 'node:crypto'
import { ANONYMOUS, KB, LOGIN_COOKIE } from '../support/page.js'
import { visit } from '../support/visit.js'

const HOT_PAGES = 20

export const site = {
  renderMs: 10,
  cacheControl: 'public, max-age=5, stale-while-revalidate=20, stale-if-error=60',
  bytesBySection: { sale: 32 * KB, lookbook: 400 * KB },
}

export const hotPage = () => `/sale/${randomInt(HOT_PAGES)}`
const oneOf = (choices) => choices[randomInt(choices.length)]
const loggedIn = (visitor) => ({ visitor, headers: { cookie: `_ga=GA1.1.7; ${LOGIN_COOKIE}=${visitor}` } })

/** [weight, request]. `path` and `visitor` are what the page that comes back must say. */
const kinds = [
  [8, () => ({ path: hotPage() })],
  [3, (id) => ({ path: hotPage(), query: `?utm_source=${id}`, headers: { cookie: `_ga=${id}` } })],
  [3, () => ({ path: `/product/${randomInt(5000)}` })],
  [1, (id) => ({ path: `/search/${id}` })],
  [1, () => ({ path: `/lookbook/${randomInt(10)}` })],
  [2, (id) => ({ path: hotPage(), ...loggedIn(id) })],
  [1, (id) => ({ path: '/cart/', method: 'POST', body: 'quantity=1', ...loggedIn(id) })],
  // The origin names this visitor in the page and sets their cookie, though they came without one.
  [1, (id) => ({ path: '/welcome/', visitor: id, headers: { 'x-visitor': id } })],
  [1, () => ({ path: `/lookbook/${randomInt(200)}`, timeoutMs: randomInt(1, 15), leavesEarly: true })],
].flatMap(([weight, kind]) => Array(weight).fill(kind))

function faultOf({ page, headers }, { path, visitor }, purgedAt) {
  if (!page) return 'half a page, or a damaged one'
  if (page.visitor !== visitor) return "another visitor's page"
  if (headers['set-cookie'] && headers['set-cookie'] !== `session=${visitor}`)
    return "another visitor's cookie"
  if (page.path !== path) return 'the wrong page'
  if (page.startedAt < purgedAt) return 'a hard-purged page'
}

/** Makes one request. The outcome is 'right', 'left', 'unserved' (an honest failure) or 'wrong'. */
export async function visitOnce(server, purgedAt) {
  const { path, query = '', visitor = ANONYMOUS, leavesEarly, ...options } = oneOf(kinds)(randomUUID())
  const headers = { 'accept-encoding': oneOf(['identity', 'gzip', 'gzip, br']), ...options.headers }
  // Read first: only a purge acknowledged before the request began binds its answer.
  const mustBeBuiltAfter = purgedAt(path)
  const detail = `${options.method ?? 'GET'} ${path}${query}`
  let answer
  try {
    // Some connections are closed, so that a worker that replaces a killed one gets visitors too.
    answer = await visit(server, path + query, { reset: randomInt(50) === 0, ...options, headers })
  } catch (error) {
    if (leavesEarly) return { outcome: 'left' }
    const outcome = error.name === 'TimeoutError' ? 'wrong' : 'unserved'
    return { outcome, detail: `${detail}: ${error.message}` }
  }
  const seen = `${detail}: ${answer.status}, ${answer.headers['cache-status']}`
  if (answer.status >= 500) return { outcome: 'unserved', detail: seen }
  const fault = faultOf(answer, { path, visitor }, mustBeBuiltAfter)
  return fault ? { outcome: 'wrong', detail: `${fault}: ${seen}` } : { outcome: 'right' }
}

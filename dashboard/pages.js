/** @import { Insights, WeighedPage } from '../src/admin/insights.js' */
/** @import { WarmEvent } from '../src/warm/run.js' */
import { call } from './api.js'
import { announce, fill, find, showList } from './dom.js'
import { amount, duration, percent, rate, urlParts } from './format.js'

const FIRST_ROWS = 10
const list = find('#pages')
const more = find('#more-pages')
let expanded = false

/** @param {WeighedPage} page */
function timeLeft({ secondsLeft }) {
  if (secondsLeft === null) return 'not stored'
  return secondsLeft > 0 ? duration(Math.ceil(secondsLeft) * 1000) : 'stale'
}

/** @param {Insights} insights */
export function showPages({ pages, heaviest }) {
  const shown = new Map(pages.slice(0, expanded ? undefined : FIRST_ROWS).map((page) => [page.url, page]))
  if (heaviest) shown.set(heaviest.url, heaviest)
  const manyHosts = new Set(pages.map(({ url }) => url.split('/', 3).join('/'))).size > 1
  showList(list, '#page-row', shown, (row, page) => {
    const { target } = urlParts(page.url)
    fill(row, {
      host: manyHosts ? page.url.slice(0, -target.length) : '',
      target,
      tag: page.reason && `${page.shared ? 'some bypass' : 'not shared'}: ${page.reason}`,
      score: amount(page.score),
      busy: amount(page.busyWorkers),
      rate: rate(page.requestRate),
      rebuild: duration(page.rebuildSeconds * 1000),
      missed: percent(page.missRate),
      left: timeLeft(page),
    })
    row.classList.toggle('heaviest', page.url === heaviest?.url)
    row.style.setProperty('--share', String(page.score / (pages[0]?.score || 1)))
    find('th', row).title = page.url
    for (const button of row.querySelectorAll('button')) {
      button.ariaLabel = `${button.value} ${page.url}`
      button.hidden = !page.shared
    }
  })
  find('#no-pages').hidden = pages.length > 0
  more.hidden = pages.length <= FIRST_ROWS
}

/** @param {string} url */
async function purge(url) {
  const { purged } = await (await call('purge', { urls: [url] })).json()
  return purged > 0 ? `Purged ${url}` : `Nothing was stored for ${url}`
}

/**
 * Builds the page again while the stored copy goes on being served.
 * @param {string} url
 */
async function refresh(url) {
  announce(`Rebuilding ${url}`)
  const lines = await (await call('warm', { urls: [url], horizonMs: Number.MAX_SAFE_INTEGER })).text()
  /** @type {WarmEvent[]} */
  const events = lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const page = events.find((event) => event.type === 'page')
  if (!page) throw new Error('the proxy is stopping')
  if (page.reason) throw new Error([page.reason, page.status].filter(Boolean).join(' '))
  return `Rebuilt ${url}`
}

/** @param {() => void} changed */
export function watchPageButtons(changed) {
  list.addEventListener('click', async ({ target: button }) => {
    if (!(button instanceof HTMLButtonElement) || button.ariaDisabled) return
    const url = button.closest('tr')?.dataset.key ?? ''
    // `disabled` would take the keyboard's focus away.
    button.ariaDisabled = 'true'
    const act = button.value === 'Purge' ? purge : refresh
    announce(await act(url).catch(({ message }) => `${button.value} of ${url} failed: ${message}`))
    button.ariaDisabled = null
    changed()
  })
  more.addEventListener('click', () => {
    expanded = !expanded
    more.textContent = expanded ? 'Show fewer' : 'Show more'
    changed()
  })
}

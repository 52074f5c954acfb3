/** @import { Finding } from '../src/admin/insights.js' */
import { announce, fill, find, showList } from './dom.js'
import { whole } from './format.js'

/** @param {Finding[]} findings */
export function showFindings(findings) {
  const byCause = new Map(findings.map((finding) => [`${finding.reason} ${finding.name}`, finding]))
  showList(
    find('#findings'),
    '#finding',
    byCause,
    (item, { reason, name, count, path, explanation, yaml }) => {
      const unit = `${reason === 'many-values' ? 'value' : 'request'}${count === 1 ? '' : 's'}`
      fill(item, { reason, name, explanation, yaml, unit, count: whole(count), path: `such as ${path}` })
    },
  )
  find('#no-findings').hidden = findings.length > 0
}

export function watchCopyButtons() {
  document.addEventListener('click', async ({ target }) => {
    const line = target instanceof Element && target.matches('.copy') && target.previousElementSibling
    if (!line) return
    try {
      await navigator.clipboard.writeText(line.textContent)
      announce('Copied')
    } catch {
      // Browsers offer no clipboard to plain HTTP off loopback.
      getSelection()?.selectAllChildren(line)
      announce('Selected: copy it with your keyboard or menu')
    }
  })
}

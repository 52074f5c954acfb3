/**
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export function find(selector, root = document) {
  return /** @type {HTMLElement} */ (root.querySelector(selector))
}

/**
 * Sets each `data-field` as text, never as markup. Unchanged text is left alone, so a selection survives.
 * @param {HTMLElement} root
 * @param {Record<string, string | undefined>} texts
 */
export function fill(root, texts) {
  for (const [name, text = ''] of Object.entries(texts)) {
    const field = root.dataset.field === name ? root : find(`[data-field="${name}"]`, root)
    if (field.textContent !== text) field.textContent = text
  }
}

/**
 * Makes a list show these items, keeping the element of each that it shows already.
 * @template Item
 * @param {HTMLElement} list
 * @param {string} template
 * @param {Map<string, Item>} items
 * @param {(element: HTMLElement, item: Item) => void} show
 */
export function showList(list, template, items, show) {
  const blank = find('*', /** @type {HTMLTemplateElement} */ (find(template)).content)
  const children = /** @type {HTMLElement[]} */ ([...list.children])
  const shown = new Map(children.map((element) => [element.dataset.key ?? '', element]))
  // Rows stay put while one is aimed at, so that a press lands on the page that was meant.
  const aimedAt = list.querySelector('button:hover, :focus-visible') !== null
  if (!aimedAt) for (const [key, element] of shown) if (!items.has(key)) element.remove()
  for (const [index, [key, item]] of [...items].entries()) {
    const element = shown.get(key) ?? /** @type {HTMLElement} */ (blank.cloneNode(true))
    element.dataset.key = key
    show(element, item)
    if (!aimedAt && list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null)
  }
}

const NOTICE_MS = 6000
let noticeTimer = 0

/** @param {string} text */
export function announce(text) {
  find('#notice').textContent = text
  clearTimeout(noticeTimer)
  noticeTimer = window.setTimeout(() => find('#notice').replaceChildren(), NOTICE_MS)
}

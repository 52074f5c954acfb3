// Two logged-in people and an anonymous visitor use the site in Chromium while a herd asks for the same pages.
import { randomBytes } from 'node:crypto'
import { setTimeout as pause } from 'node:timers/promises'
import t from 'tap'
import { launchBrowser } from '../support/browser.js'
import { spawnProxy } from '../support/process.js'
import { times, until } from '../support/waiting.js'
import { wordPressBehind } from './wordpress/behind-proxy.js'
import { passwordOf } from './wordpress/site.js'
import { builtFor, newVisitor } from './wordpress/visitor.js'

const HERD_PATHS = ['/', '/hello-world/', '/club/', '/sale/']
const HERD_SIZE = 20
const HERD_PAUSE_MS = 100
const DRAFT = 'Unannounced oolong'
const REMARK = 'Is it caffeine free'
const PRIVATE_TEXT = new RegExp(`${DRAFT}|${REMARK}|The club blend|Howdy`)

// Short lives and two workers, so that pages are being rebuilt and handed over while people browse.
const { proxy, wordpress } = await wordPressBehind(t, spawnProxy, {
  workers: 2,
  routes: HERD_PATHS.map((path) => ({ path, ttl: '1s' })),
})
const anonymous = (target) => newVisitor(proxy.url).get(target)

function startHerd(t) {
  const herd = { answers: 0, wrong: [], running: true }
  const members = times(HERD_SIZE, async (member) => {
    const path = HERD_PATHS[member % HERD_PATHS.length]
    for (; herd.running; await pause(HERD_PAUSE_MS)) {
      const { status, body, headers } = await anonymous(path)
      herd.answers++
      if (status !== 200 || builtFor(body) !== 'nobody' || PRIVATE_TEXT.test(body) || headers['set-cookie'])
        herd.wrong.push({ path, status, builtFor: builtFor(body) })
    }
  })
  herd.stop = () => {
    herd.running = false
    return Promise.all(members)
  }
  t.teardown(herd.stop)
  return herd
}

const browser = await launchBrowser(t)
const seenByPhp = wordpress.watch()
const herd = startHerd(t)

async function openPage() {
  const context = await browser.newContext({ baseURL: proxy.url })
  context.setDefaultTimeout(90_000)
  // The block editor asks for fonts and news from other hosts.
  await context.route(
    (url) => url.origin !== proxy.url,
    (route) => route.abort(),
  )
  return context.newPage()
}
const people = { owner: await openPage(), writer: await openPage(), nobody: await openPage() }
const { owner, writer, nobody: visitor } = people

async function read(page, target) {
  await page.goto(target)
  return page.content()
}

async function eachSeesTheirOwn(t, target) {
  const pages = await Promise.all(Object.values(people).map((page) => read(page, target)))
  t.same(pages.map(builtFor), Object.keys(people), target)
}

t.test('two people log in, and each has their own admin', async (t) => {
  for (const login of ['owner', 'writer']) {
    const page = people[login]
    await page.goto('/wp-admin/profile.php')
    // The form's script takes the focus, and would take the typing with it.
    await page.waitForSelector('#user_login:focus')
    await page.fill('#user_login', login)
    await page.fill('#user_pass', passwordOf(login))
    await page.click('#wp-submit')
    await page.waitForURL('/wp-admin/profile.php')
    t.equal(await page.inputValue('#user_login'), login)
  }
  await visitor.goto('/wp-admin/profile.php')
  t.match(visitor.url(), '/wp-login.php')
  for (const target of ['/', '/sale/', '/hello-world/']) await eachSeesTheirOwn(t, target)
})

t.test('a draft from the block editor is previewed by its writer alone, until it is published', async (t) => {
  await writer.goto('/wp-admin/post-new.php')
  await writer.getByRole('button', { name: 'Close dialog' }).click()
  await writer.getByRole('textbox', { name: 'Add title' }).fill(DRAFT)
  await writer.getByRole('button', { name: 'Save draft' }).click()
  await writer.waitForURL(/post=\d+/)
  const editor = writer.url()
  const preview = await writer.evaluate(() => wp.data.select('core/editor').getEditedPostPreviewLink())

  const tab = await writer.context().newPage()
  for (const target of [preview, `/?p=${new URL(editor).searchParams.get('post')}`]) {
    t.notMatch(await read(visitor, target), DRAFT)
    t.match(await read(tab, target), DRAFT, 'the 404 that others share does not hide it from the writer')
    t.notMatch(await read(visitor, target), DRAFT)
  }
  await tab.close()

  await writer.getByRole('textbox', { name: 'Add title' }).fill('New oolong')
  await writer.getByRole('button', { name: 'Publish', exact: true }).click()
  await writer
    .getByRole('region', { name: 'Editor publish' })
    .getByRole('button', { name: 'Publish', exact: true })
    .click()
  await writer.getByText('is now live').waitFor()
  await eachSeesTheirOwn(t, '/new-oolong/')
  t.match(await visitor.title(), 'New oolong')
})

t.test('an upload to the media library arrives whole', async (t) => {
  const buffer = Buffer.concat([Buffer.from('%PDF-1.4\n'), randomBytes(5_000_000)])
  await owner.goto('/wp-admin/media-new.php')
  await owner.setInputFiles('.moxie-shim input', { name: 'menu.pdf', mimeType: 'application/pdf', buffer })
  const url = await owner.getAttribute('.copy-attachment-url', 'data-clipboard-text')
  t.ok((await anonymous(url)).bytes.equals(buffer))
})

t.test('a password unlocks a post only for the visitor who typed it', async (t) => {
  await visitor.goto('/club/')
  await visitor.fill('[name=post_password]', 'club-password')
  await visitor.click('[name=Submit]')
  await visitor.getByText('The club blend').waitFor()
  t.match(await read(visitor, '/club/'), 'The club blend')
  for (const page of [owner, writer, await openPage()])
    t.notMatch(await read(page, '/club/'), 'The club blend')
  await visitor.context().clearCookies()
})

t.test('a comment awaiting moderation is seen by its author, and by all once approved', async (t) => {
  await visitor.goto('/hello-world/')
  await visitor.fill('#comment', REMARK)
  await visitor.fill('#author', 'Visitor')
  await visitor.fill('#email', 'visitor@shop.test')
  await visitor.check('#wp-comment-cookies-consent')
  await visitor.click('#submit')
  await visitor.getByText(REMARK).waitFor()
  t.match(await read(visitor, '/hello-world/'), REMARK)
  const stranger = await openPage()
  for (const page of [writer, stranger]) t.notMatch(await read(page, '/hello-world/'), REMARK)
  t.notMatch(await stranger.content(), 'visitor@shop.test')

  await herd.stop()
  await owner.goto('/wp-admin/edit-comments.php?comment_status=moderated')
  await owner.locator('.column-comment', { hasText: REMARK }).hover()
  await owner.getByRole('button', { name: 'Approve this comment', exact: true }).click()
  t.ok(await until(async () => (await anonymous('/hello-world/')).body.includes(REMARK)))
})

t.test("the herd saw nobody's page, and PHP hardly saw the herd", async (t) => {
  const builds = seenByPhp().filter((line) => /^GET \/([a-z-]+\/)?$/.test(line)).length
  t.comment(`${herd.answers} answers to the herd, ${builds} pages built for everyone`)
  t.same(herd.wrong, [])
  t.ok(builds > 0 && builds < herd.answers / 2)
})

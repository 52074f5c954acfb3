import { once } from 'node:events'
import { createServer } from 'node:net'
import { setTimeout as pause } from 'node:timers/promises'
import t from 'tap'
import { until } from '../support/waiting.js'
import { newVisitor } from './wordpress/visitor.js'
import { isFresh, siteWithPlugin, ttlOf } from './wordpress/with-plugin.js'

const site = await siteWithPlugin(t, { cache: { directory: 'store' } })
const { php } = site.wordpress

const ids = JSON.parse(
  await php(`
    $add = fn ($post) => wp_insert_post($post + ['post_status' => 'publish', 'post_author' => 1]);
    $category = fn ($name) => wp_insert_term($name, 'category')['term_id'];
    [$green, $black] = [$category('Green'), $category('Black')];
    $product = fn ($title) => $add(['post_type' => 'product', 'post_title' => $title, 'meta_input' => ['_price' => 10, '_stock' => 1000]]);
    echo json_encode([
      'green' => $green, 'black' => $black,
      'sencha' => $add(['post_title' => 'Sencha', 'post_content' => 'Grassy.', 'post_category' => [$green]]),
      'assam' => $add(['post_title' => 'Assam', 'post_content' => 'Malty.', 'post_category' => [$black]]),
      'about' => $add(['post_type' => 'page', 'post_title' => 'About', 'post_content' => 'Since long ago.']),
      'pot' => $product('Pot'), 'cup' => $product('Cup'),
    ]);`),
)
const [HOME, SENCHA, ASSAM, GREEN, BLACK] = [
  '/',
  '/sencha/',
  '/assam/',
  '/category/green/',
  '/category/black/',
]
const [ABOUT, SHOP, POT, CUP] = ['/about/', '/shop/', '/product/pot/', '/product/cup/']
const PAGES = [HOME, SENCHA, ASSAM, GREEN, BLACK, ABOUT, SHOP, POT, CUP]
const update = (id, fields) => `wp_update_post(['ID' => ${id}, ${fields}]);`

t.test('a change purges the pages that it concerns, and no others', async (t) => {
  const cases = [
    ["a post's text", update(ids.sencha, `'post_content' => 'Sweet.'`), [HOME, SENCHA, GREEN]],
    [
      "a page's text, though every menu links to it",
      update(ids.about, `'post_content' => 'Since 1900.'`),
      [ABOUT],
    ],
    ["that page's title", update(ids.about, `'post_title' => 'About us'`), PAGES],
    [
      'a new post',
      `wp_insert_post(['post_title' => 'Matcha', 'post_status' => 'publish', 'post_category' => [${ids.green}]]);`,
      [HOME, GREEN],
    ],
    ['a draft', `wp_insert_post(['post_title' => 'Later']);`, []],
    ['a term', `wp_update_term(${ids.black}, 'category', ['name' => 'Dark']);`, [HOME, ASSAM, BLACK]],
    [
      'a comment',
      `wp_insert_comment(['comment_post_ID' => ${ids.assam}, 'comment_content' => 'Good.']);`,
      [HOME, ASSAM, BLACK],
    ],
    [
      'a comment that is held',
      `wp_insert_comment(['comment_post_ID' => ${ids.assam}, 'comment_approved' => 0]);`,
      [],
    ],
    ['a price', `update_post_meta(${ids.pot}, '_price', 12);`, [SHOP, POT]],
    ['an order', `wc_reduce_stock(${ids.cup});`, [SHOP, CUP]],
    ['an option that no page reads', `update_option('last_backup', time()); set_transient('x', 1, 60);`, []],
    ["the site's name", `update_option('blogname', 'Teas');`, PAGES],
    ['a widget', `update_option('widget_text', [2 => ['text' => 'Open']]);`, PAGES],
    [
      'a menu',
      `wp_update_nav_menu_item(wp_create_nav_menu('Top'), 0, ['menu-item-title' => 'Teas', 'menu-item-status' => 'publish']);`,
      PAGES,
    ],
    [
      'a template',
      `wp_insert_post(['post_type' => 'wp_template_part', 'post_title' => 'Aside', 'post_status' => 'publish']);`,
      PAGES,
    ],
    ['an update', `do_action('upgrader_process_complete', null, []);`, PAGES],
  ]
  for (const [name, code, purged] of cases) t.same(await site.purgedBy(code, ...PAGES), purged, name)
})

t.test('it follows what a theme reads by itself', async (t) => {
  const pages = [`/assam/?does=embed&id=${ids.about}`, '/assam/?does=option', '/assam/?does=many', '/feed/']
  const [embed, option, many, feed] = pages
  t.same(await site.purgedBy(update(ids.about, `'post_content' => 'Since 1901.'`), ...pages), [embed, many])
  t.same(await site.purgedBy(`add_option('banner', 'Sale');`, ...pages), [option])
  t.same(await site.purgedBy(`wp_trash_post(get_page_by_path('matcha', OBJECT, 'post')->ID);`, ...pages), [
    many,
    feed,
  ])
  await php(`add_option('requests', 1);`)
  t.same(
    await site.purgedBy(`update_option('requests', 0);`, '/?does=count-all'),
    [],
    'a counter is no dependency',
  )
  await site.get('/sencha/?does=count')
  await site.settled()
  t.ok(isFresh(await site.get('/sencha/?does=count')), 'a view count purges nothing')
})

t.test(
  'it follows transients, fields and things that are not there yet, whatever exits at shutdown',
  async (t) => {
    const cases = [
      ['transient', `set_transient('banner', 'new');`],
      ['transient', `add_action('shutdown', fn () => exit); delete_transient('banner');`],
      ['site-transient', `set_site_transient('banner', 'new');`],
      ['user-field', `update_user_meta(1, 'job', 'Taster');`],
      ['missing', `wp_insert_term('Sale', 'category');`],
      ['missing-tags', `wp_set_post_tags(1, 'second');`],
      ['children', `update_option('children', 'new');`],
    ]
    for (const [habit, code] of cases)
      t.same(await site.purgedBy(code, `/about/?does=${habit}`), [`/about/?does=${habit}`], code)
    t.ok(ttlOf(await site.get('/about/?does=own-sql')) <= 60, 'its own SQL can read anything')
  },
)

t.test(
  'a list of products is purged by the quantities and fields that it reads, and no others',
  async (t) => {
    const jar = await php(
      `echo wp_insert_post(['post_type' => 'product', 'post_title' => 'Jar', 'post_status' => 'publish', 'meta_input' => ['_stock' => 9]]);`,
    )
    const list = (more, id = jar, first = ids.pot) =>
      `${ASSAM}?does=list&ids=${first},${ids.cup}&id=${id}&${more}`
    const showing = [
      'during=getter',
      'during=field&after=object',
      'before=object&during=field',
      'after=getter',
    ]
    const [withJar, withoutJar] = [showing, ['before=object', 'after=object', 'plain&during=object']].map(
      (all) => all.map((more) => list(more)),
    )
    t.same(await site.purgedBy(`wc_reduce_stock(${jar});`, ...withJar, ...withoutJar), withJar)
    const withCup = [list('whole'), list('during=forget', ids.cup)]
    t.same(await site.purgedBy(`wc_reduce_stock(${ids.cup});`, ...withCup, list('plain')), withCup)
    const withAbout = ['during=field', 'during=field&flat'].map((more) => list(more, ids.about))
    const setIcon = (id) => `update_post_meta(${id}, 'icon', 1);`
    t.same(await site.purgedBy(setIcon(ids.about), ...withAbout, list('whole'), list('flat')), withAbout)

    const set = await php(`
      $item = ['menu-item-type' => 'post_type', 'menu-item-object' => 'product', 'menu-item-object-id' => ${jar}];
      wp_update_nav_menu_item(wp_create_nav_menu('Jars'), 0, $item + ['menu-item-status' => 'publish']);
      echo wp_insert_post(['post_type' => 'product', 'post_title' => 'Set', 'post_status' => 'publish', 'meta_input' => ['_stock' => 1, '_children' => [${jar}]]]);`)
    const [grouped, reading] = ['during=object', 'during=getter'].map((more) => list(more, jar, set))
    t.same(await site.purgedBy(`wc_reduce_stock(${jar});`, grouped, reading), [reading], "a group's member")
    const [linking, showingField] = ['before=menu', 'before=menu&during=field'].map((more) => list(more))
    t.same(await site.purgedBy(setIcon(jar), linking, showingField), [showingField], "a classic menu's link")
  },
)

t.test("a term's count is followed where a page shows it", async (t) => {
  const id = await php(`echo wp_insert_term('White', 'category')['term_id'];`)
  const pages = ['term-count', 'term-if-used', 'term-name'].map((habit) => `/about/?does=${habit}&id=${id}`)
  const publish = `wp_insert_post(['post_title' => 'Peony', 'post_status' => 'publish', 'post_category' => [${id}]]);`
  t.same(await site.purgedBy(publish, ...pages), pages.slice(0, 2))
  t.match((await site.get(pages[0])).body, 'Teas (1)')
  await site.purgedBy(`wp_trash_post(get_page_by_path('peony', OBJECT, 'post')->ID);`, ...pages)
  t.match((await site.get(pages[0])).body, 'Teas (0)')
})

t.test('a change to a shipping zone purges every page', async (t) => {
  const changes = [
    `'woocommerce_after_shipping_zone_object_save', new stdClass(), new stdClass()`,
    `'woocommerce_delete_shipping_zone', 1`,
    `'woocommerce_shipping_zone_method_added', 2, 'flat_rate', 1`,
    `'woocommerce_shipping_zone_method_deleted', 2, 'flat_rate', 1`,
    `'woocommerce_shipping_zone_method_status_toggled', 2, 'flat_rate', 1, false`,
  ]
  for (const change of changes)
    t.same(await site.purgedBy(`do_action(${change});`, POT, ABOUT), [POT, ABOUT], change)
})

t.test('a page that nobody is asking for shows an edit over REST at its first view, 3 s later', async (t) => {
  const owner = newVisitor(site.url)
  await owner.logIn('owner')
  await site.get('/assam/?once')
  const { status } = await owner.post(
    `/wp-json/wp/v2/posts/${ids.assam}`,
    { content: 'Brisk.' },
    await owner.restNonce(),
  )
  t.equal(status, 200)
  await pause(3000)
  t.match((await site.get('/assam/?once')).body, 'Brisk.')
})

t.test('a purge waits for the commit, however long the transaction', async (t) => {
  await site.settled()
  const before = site.purges().length
  const committedAt =
    await php(`add_filter('query', fn ($sql) => str_replace('START', '/* traced */ START', $sql));
    $wpdb->query('START TRANSACTION');
    update_post_meta(${ids.pot}, '_price', 13);
    usleep(2_100_000);
    update_post_meta(${ids.pot}, '_price', 14);
    echo floor(microtime(true) * 1000);
    $wpdb->query('COMMIT');`)
  await site.shows(POT, '14 USD')
  await site.settled()
  t.equal(site.purges().length, before + 1)
  t.ok(site.purges().at(-1).time >= Number(committedAt))
})

t.test('fifty orders a second cost about a build a second, and the last one shows', async (t) => {
  await site.settled(POT)
  const seen = site.wordpress.watch()
  const startedAt = Date.now()
  let isSelling = true
  const crowd = Array.from({ length: 4 }, async () => {
    while (isSelling) await site.get(POT).then(() => pause(10))
  })
  // One process stands for 200 requests, each of which would purge as it ended.
  await php(`$outbox = new Herdgate\\Outbox(new Herdgate\\Proxy(Herdgate\\Settings::load()));
    remove_all_actions('woocommerce_updated_product_stock');
    for ($order = 0; $order < 200; $order++) {
      wc_reduce_stock(${ids.pot});
      $outbox->send(Herdgate\\Tags::parse('stock=${ids.pot}'));
      usleep(20000);
    }`)
  await site.shows(POT, '800 in stock')
  isSelling = false
  await Promise.all(crowd)
  const builds = seen().filter((line) => line === `GET ${POT}`).length
  t.ok(builds <= 5 + (Date.now() - startedAt) / 750, `${builds} builds`)
})

t.test('a scheduled post and a scheduled sale start on time, with no visitor to run WP-Cron', async (t) => {
  const oolong = await php(
    `echo wp_insert_post(['post_title' => 'Oolong', 'post_status' => 'future', 'post_date' => gmdate('Y-m-d H:i:s', time() + 900)]);`,
  )
  const schedule = (seconds) =>
    php(`$due = time() + ${seconds};
      // Core would publish at once a post that is due within a minute.
      $wpdb->update($wpdb->posts, ['post_date' => $date = gmdate('Y-m-d H:i:s', $due), 'post_date_gmt' => $date], ['ID' => ${oolong}]);
      clean_post_cache(${oolong});
      _future_post_hook(null, get_post(${oolong}));
      update_post_meta(${ids.cup}, '_sale_price', 4);
      update_post_meta(${ids.cup}, '_sale_price_dates_from', $due);`)
  await schedule(600)
  await site.settled(ABOUT)
  for (const path of ['/?before', `${CUP}?before`]) {
    const answer = await site.get(path)
    t.ok(ttlOf(answer) <= 600, path)
    t.notMatch(answer.body, /Oolong| 4 USD/)
  }
  await schedule(2)
  // No page is asked for until WP-Cron has done both. The proxy's own tests show when it is called.
  await until(
    async () =>
      (await php(`echo get_post_status(${oolong}), get_post_meta(${ids.cup}, '_price', true);`)) ===
      'publish4',
  )
  await site.shows('/?before', 'Oolong')
  await site.shows(`${CUP}?before`, ' 4 USD')
  t.ok(isFresh(await site.get(ABOUT)))
})

t.test('an import is a few purges, and spares the blog', async (t) => {
  await site.settled()
  const before = site.purges().length
  const code = `for ($n = 0; $n < 600; $n++) wp_insert_post(['post_type' => 'product', 'post_title' => "Tin $n", 'post_status' => 'publish']);`
  const purged = await site.purgedBy(code, SHOP, SENCHA, ABOUT)
  t.same(purged, [SHOP])
  await site.settled()
  t.ok(site.purges().length - before <= 4)
})

t.test('an update of the plugin purges every page, and again when the opcache must have it', async (t) => {
  const pages = [SENCHA, ABOUT]
  await site.settled(...pages)
  const [seen, before] = [site.wordpress.watch(), site.purges().length]
  await php(`Herdgate\\State::set('version', ['older']);`)
  await site.direct('/')
  await until(() =>
    site
      .purges()
      .slice(before)
      .some(({ tags }) => tags?.includes('site-pages')),
  )
  await site.settled(...pages)
  for (const path of pages) t.ok(seen().includes(`GET ${path}`), path)
  t.same(await site.purgedBy('', ...pages), [], 'the next request purges nothing')
  const runEvent = `foreach (array_column(_get_cron_array(), 'herdgate_updated') as $event) do_action('herdgate_updated');
    wp_unschedule_hook('herdgate_updated');`
  t.same(await site.purgedBy(runEvent, ...pages), pages)
})

t.test('with the proxy down or stuck, saving goes on, and the purge follows when it is back', async (t) => {
  await site.settled(SENCHA, ASSAM, ABOUT)
  await site.proxy.stop('SIGTERM')
  await php(update(ids.sencha, `'post_content' => 'While down.'`))
  t.match((await site.direct(SENCHA)).body, 'While down.')

  let attempts = 0
  const stuck = createServer((socket) => {
    attempts++
    socket.resume()
  }).listen(new URL(site.url).port, '127.0.0.1')
  await once(stuck, 'listening')
  // Nothing but the plugin's own deadline can end its wait.
  const save = `ini_set('default_socket_timeout', '-1'); ${update(ids.assam, `'post_content' => 'While stuck.'`)}`
  await php(save, { DEFAULT_TIMEOUT: '1' })
  await until(() => attempts)
  await once(stuck.close(), 'close')
  t.equal(attempts, 1, 'it waits once')

  await site.startProxy()
  await site.shows(SENCHA, 'While down.')
  await site.shows(ASSAM, 'While stuck.')
  t.ok(isFresh(await site.get(ABOUT)), 'the other pages came back from the disk')
  t.same(site.pluginErrors(), [])
})

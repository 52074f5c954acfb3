<?php
// What themes and plugins do to a page, each asked for by a query parameter.
$does = fn ($habit) => ($_GET['does'] ?? '') === $habit;

add_action('wp_footer', function () use ($does) {
    global $wpdb;
    if ($does('embed')) echo get_post((int) $_GET['id'])->post_content;
    if ($does('children')) echo esc_html(get_option('children'));
    if ($does('option')) echo 'Banner: ', esc_html(get_option('banner'));
    if ($does('count')) update_post_meta(get_the_ID(), 'views', (int) get_post_meta(get_the_ID(), 'views', true) + 1);
    if ($does('own-table')) echo $wpdb->get_var("SELECT COUNT(*) FROM {$wpdb->prefix}bookings");
    if ($does('coupons')) echo count(get_posts(['post_type' => 'shop_coupon']));
    if ($does('own-sql')) echo $wpdb->get_var("SELECT post_title FROM $wpdb->posts ORDER BY ID DESC LIMIT 1");
    if ($does('transient')) echo get_transient('banner');
    if ($does('site-transient')) echo get_site_transient('banner');
    if ($does('term-count')) echo '<p>Teas (', get_term((int) $_GET['id'])->count, ')</p>';
    if ($does('term-name')) echo get_term((int) $_GET['id'])->name;
    if ($does('term-if-used')) echo implode(get_terms(['taxonomy' => 'category', 'include' => $_GET['id'], 'fields' => 'names']));
    if ($does('own-option-sql')) echo $wpdb->get_var("SELECT option_value FROM $wpdb->options WHERE option_name = 'unread' LIMIT 1");
    if ($does('two-tables')) {
        add_filter('herdgate_table_is_tagged', fn ($is, $table) => $table === 'bookings', 10, 2);
        echo $wpdb->get_var("SELECT COUNT(*) FROM {$wpdb->prefix}bookings" . (isset($_GET['join']) ? " JOIN {$wpdb->prefix}guests" : ''));
    }
    if ($does('sql-then-more')) {
        $wpdb->query("SELECT ID FROM $wpdb->posts");
        for ($n = 0; $n < 30; $n++) get_option(str_repeat('o', 10000) . $n);
    }
    if ($does('user-field')) echo get_userdata(1)->job;
    if ($does('missing')) echo get_term_by('slug', 'sale', 'category')->name ?? '', get_page_by_path('soon')->ID ?? '';
    if ($does('missing-tags')) foreach (['first', 'second'] as $slug) echo count(get_posts(['tag' => $slug]));
    if ($does('session-nonce')) echo wp_create_nonce('woocommerce-login');
    if ($does('check-nonce')) wp_verify_nonce('', 'woocommerce-login');
    if ($does('short-nonce')) echo wp_create_nonce('short');
    if ($does('remember')) echo herdgate_remember('rate', fn () => 1, 300, 600);
    if ($does('many')) for ($id = 100000; $id < 101500; $id++) apply_filters('get_post_metadata', null, $id, '', false, 'post');
    if ($does('list')) {
        // `before`, `during` and `after` each do one more thing, with the post `id`.
        $do = fn ($when) => match ($_GET[$when] ?? '') {
            'object' => (new WC_Product((int) $_GET['id']))->get_id(),
            'getter' => (new WC_Product((int) $_GET['id']))->get_stock_quantity(),
            'field' => get_post_meta((int) $_GET['id'], '_stock', true),
            'menu' => count(wp_get_nav_menu_items('Jars')),
            'forget' => add_action('loop_end', fn () => wp_cache_delete((int) $_GET['id'], 'post_meta'), 0),
            '' => '',
        };
        add_filter('product_tile', fn ($html, $position) => $html . ($position === 1 ? $do('during') : ''), 10, 2);
        $attributes = json_encode(['ids' => wp_parse_id_list($_GET['ids'])]);
        echo $do('before'), do_blocks("<!-- wp:woocommerce/product-template $attributes /-->"), $do('after');
    }
    if ($does('hydrate')) {
        apply_filters('woocommerce_hydration_dispatch_request', null, null, '/wc/store/v1/' . ($_GET['route'] ?? 'cart'));
        WC()->cart->get_cart();
        if (!isset($_GET['throws'])) apply_filters('woocommerce_hydration_request_after_callbacks', null);
    }
    if ($does('no-cache-in-footer')) define('DONOTCACHEPAGE', true);
    if ($does('flush')) wp_ob_end_flush_all();
    if ($does('private')) header('Cache-Control: private');
    if ($does('fail')) throw new Error('the test asked for it');
    if ($does('queries')) add_action('shutdown', fn () => register_shutdown_function(
        'register_shutdown_function',
        fn () => file_put_contents(SITE_DIRECTORY . '/queries', "$wpdb->num_queries\n", FILE_APPEND)
    ));
});
add_action('shutdown', fn () => $does('no-cache-at-shutdown') && define('DONOTCACHEPAGE', true), PHP_INT_MAX);
add_action('init', fn () => $does('discard-buffers') && ob_end_clean());
add_action('init', fn () => $does('count-all') && update_option('requests', get_option('requests') + 1));
add_action('shutdown', function () use ($does) {
    for ($html = ''; $does('rewrite-output') && ob_get_level() > 0;) $html = ob_get_clean() . $html;
    if ($html !== '') echo $html;
}, 0);
// Some object caches keep all their groups in one list.
if (isset($_GET['flat'])) $GLOBALS['wp_object_cache'] = new class extends WP_Object_Cache {
    public function __get($name)
    {
        $flat = [];
        foreach (parent::__get('cache') as $group => $entries) foreach ($entries as $key => $entry) $flat["$group:$key"] = $entry;
        return $name === 'cache' ? $flat : parent::__get($name);
    }
};
add_filter('nonce_life', fn ($life, $action = '') => $action === 'short' ? 1200 : $life, 10, 2);

// `?load=KEY` remembers a value whose loads are logged, and are held while the file `hold` exists.
add_action('init', function () {
    if (!isset($_GET['load'])) return;
    file_put_contents(SITE_DIRECTORY . "/asked-$_GET[load]", '.', FILE_APPEND);
    echo herdgate_remember($_GET['load'], function () {
        file_put_contents(SITE_DIRECTORY . "/loads-$_GET[load]", '.', FILE_APPEND);
        while (file_exists(SITE_DIRECTORY . '/hold')) usleep(5000);
        if (isset($_GET['exit'])) exit;
        return $_GET['value'];
    }, (int) $_GET['soft'], 600);
    exit;
});

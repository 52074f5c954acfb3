<?php
// The little of WooCommerce that the plugin meets: its hooks, a guest's session and cart, and a product's page.

class Stand_In_Session
{
    public array $data = [];
    private ?string $id;

    public function __construct()
    {
        $this->id = $_COOKIE['wp_woocommerce_session_test'] ?? null;
        $this->data = $this->get_session_data();
        add_action('shutdown', fn () => $this->id && file_put_contents($this->file(), json_encode($this->data)), 20);
    }

    public function has_session() { return $this->id !== null; }
    public function get($key) { return $this->data[$key] ?? null; }
    public function get_session_data() { return $this->id && is_file($this->file()) ? (array) json_decode(file_get_contents($this->file()), true) : []; }
    private function file() { return SITE_DIRECTORY . '/session-' . md5($this->id); }

    public function set($key, $value)
    {
        $this->data[$key] = $value;
        if (!$this->id) setcookie('wp_woocommerce_session_test', $this->id = 't_' . bin2hex(random_bytes(8)), 0, '/');
    }
}

class Stand_In_Customer
{
    public function get_is_vat_exempt() { return false; }
    public function get_billing_country() { return WC()->session->get('customer')['country'] ?? 'US'; }
    public function get_shipping_country() { return $this->get_billing_country(); }
    public function get_billing_state() { return ''; }
    public function get_shipping_state() { return ''; }
    public function get_taxable_address() { return [$this->get_billing_country(), '', '', '']; }
}

/** As in WooCommerce, it reads its fields all at once. */
class WC_Product
{
    private array $fields;

    public function __construct(private int $id)
    {
        get_post($id);
        $this->fields = get_post_meta($id);
        do_action('woocommerce_product_read', $id, $this);
    }

    public function get_id() { return $this->id; }
    public function get_stock_quantity() { return apply_filters('woocommerce_product_get_stock_quantity', $this->fields['_stock'][0], $this); }
}

// With `?plain` it is an older WooCommerce, whose list reads no quantity.
if (!isset($_GET['plain'])) {
    function wc_interactivity_api_load_product($product) { return $product->get_stock_quantity(); }
}
add_action('init', fn () => register_block_type('woocommerce/product-template', ['render_callback' => function ($attributes) {
    $query = new WP_Query(['post_type' => 'product', 'post__in' => $attributes['ids'], 'orderby' => 'post__in']);
    for ($html = ''; $query->have_posts();) {
        $query->the_post();
        $product = new WC_Product(get_the_ID());
        $html .= apply_filters('product_tile', isset($_GET['plain']) ? '' : wc_interactivity_api_load_product($product), $query->current_post);
    }
    wp_reset_postdata();
    return $html;
}]));

require __DIR__ . '/woocommerce/includes/class-wc-cart.php';

function WC()
{
    static $shop;
    return $shop ??= (object) ['session' => new Stand_In_Session(), 'cart' => new WC_Cart(), 'customer' => new Stand_In_Customer()];
}
function wc_tax_enabled() { return true; }
function wc_get_customer_default_location() { return ['country' => 'US', 'state' => '']; }
function get_woocommerce_currency() { return WC()->session->get('currency') ?? 'USD'; }
function wc_get_page_id($page) { return (int) get_option("woocommerce_{$page}_page_id", -1); }
add_filter('pre_option_woocommerce_currency', fn () => 'USD');

/** As in WooCommerce, the quantity is written in SQL. */
function wc_reduce_stock($id)
{
    global $wpdb;
    $wpdb->query("UPDATE $wpdb->postmeta SET meta_value = meta_value - 1 WHERE post_id = $id AND meta_key = '_stock'");
    wp_cache_delete($id, 'post_meta');
    do_action('woocommerce_updated_product_stock', $id);
}

function wc_scheduled_sales()
{
    foreach (get_posts(['post_type' => 'product', 'meta_key' => '_sale_price_dates_from']) as $product) {
        if ($product->_sale_price_dates_from < time()) update_post_meta($product->ID, '_price', $product->_sale_price);
    }
}

add_action('init', fn () => register_post_type('product', ['public' => true, 'has_archive' => 'shop']));

add_action('wp_loaded', function () {
    if (isset($_POST['order'])) {
        wc_reduce_stock((int) $_POST['order']);
        exit;
    }
    if (!isset($_POST['add-to-cart'])) return;
    WC()->session->set('cart', [...WC()->cart->get_cart(), $_POST['add-to-cart']]);
    foreach ($_POST['session'] ?? [] as $key => $value) WC()->session->set($key, $value);
    setcookie('woocommerce_cart_hash', md5(json_encode(WC()->cart->get_cart())), 0, '/');
    exit;
});

add_action('wp_footer', function () {
    foreach (WC()->session->get('wc_notices') ?? [] as $notice) echo '<p class="notice">', esc_html($notice), '</p>';
    WC()->session->data['wc_notices'] = null;
    $tax = WC()->customer->get_billing_country() === 'US' ? 1 : 2;
    foreach (array_filter($GLOBALS['wp_query']->posts, fn ($post) => $post->post_type === 'product') as $product) {
        printf('<p>%s: %d %s, %d in stock</p>', $product->post_title, $tax * (int) $product->_price, get_woocommerce_currency(), $product->_stock);
    }
});

// The theme's cart: printed, and with `?cart=refreshed` replaced by the fragments script too.
function theme_cart() { return '<a class="cart">' . count(WC()->cart->get_cart()) . ' in the cart</a>'; }
add_action('wp_enqueue_scripts', function () {
    if (wp_is_block_theme() || ($_GET['cart'] ?? '') === 'printed') return;
    wp_enqueue_script('wc-cart-fragments', '/fragments.js', [], null, true);
    add_filter('woocommerce_add_to_cart_fragments', fn ($fragments) => $fragments + ['a.cart' => theme_cart()]);
    add_filter('woocommerce_add_to_cart_fragments', fn ($fragments) => $fragments + ['b.unused' => count(WC()->cart->get_cart())]);
});
add_action('wp_footer', function () {
    // The mini-cart block does this too, not only the cart's.
    if (wp_is_block_theme()) do_action('woocommerce_blocks_cart_enqueue_data');
    if (!wp_is_block_theme() || isset($_GET['cart'])) echo theme_cart();
    if (($_GET['cart'] ?? '') === 'twice') echo '<p>', count(WC()->cart->get_cart()), ' to pay for</p>';
});

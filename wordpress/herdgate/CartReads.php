<?php

declare(strict_types=1);

namespace Herdgate;

use function array_keys;
use function array_slice;
use function count;
use function debug_backtrace;
use function function_exists;
use function is_string;
use function preg_match;
use function strpos;

/** Finds out whether a script replaces all that a page shows of the cart, so that a buyer can be given its shared copy. */
final class CartReads
{
    /** Counting the items applies the first. A filter on the count itself would change WooCommerce's mini-cart. */
    private const CART_FILTERS = [
        'woocommerce_get_cart_contents',
        'woocommerce_cart_get_subtotal',
        'woocommerce_cart_get_total',
        'woocommerce_cart_get_cart_contents_total',
    ];
    /** A page that holds a whole cart or checkout applies one of these. */
    private const CART_PAGE_FILTERS = ['render_block_woocommerce/cart', 'render_block_woocommerce/checkout'];
    /** Frames between a filter and the code that asked the cart. */
    private const CART_INTERNALS = '~/(?:class-wp-hook|wp-includes/plugin|class-wc-(?:legacy-)?cart)\.php$~';
    /** WooCommerce's blocks fetch the cart again by script, and its session only sets cookies. */
    private const REFRESHED_READERS = '~/woocommerce/(?:src/|packages/|includes/class-wc-cart-)~';
    /** Enough to get past the cart's own frames, as a rule. */
    private const NEAR_FRAMES = 6;

    /** @var array<string, string> What each file that has been seen is to the cart. */
    private array $roles = [];
    /** @var array<string, true> The other places that read the cart, by their call stacks. */
    private array $readers = [];
    /** @var array<array{selectors: string[], readers: int}> What each maker of fragments replaces, and read to do so. */
    private array $fragments = [];
    /** @var array<string, true> */
    private array $sessionNonceActions = [];
    /** How many hydrations were under way once the cart's had begun. */
    private ?int $cartHydration = null;

    public function __construct()
    {
        $onRead = \Closure::fromCallable([$this, 'onRead']);
        add_action('wp', static function () use ($onRead): void {
            foreach (self::CART_FILTERS as $filter) {
                add_filter($filter, $onRead);
            }
        }, PHP_INT_MIN, 0);
        // WooCommerce ties these nonces to a guest's session. Its forms check two for every page.
        add_filter('nonce_user_logged_out', function ($id, $action = '') {
            $isOfSession = is_string($action) && strpos($action, 'woocommerce') === 0;
            $frames = $isOfSession ? debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 4) : [];
            if ($isOfSession && ($frames[3]['function'] ?? '') !== 'wp_verify_nonce') {
                $this->sessionNonceActions[$action] = true;
            }
            return $id;
        }, 10, 2);
        add_filter('woocommerce_hydration_dispatch_request', function ($result, $request = null, $path = '') {
            if (!$this->isHydratingCart()) {
                $isOfCart = preg_match('~/(?:cart|checkout)(?:[/?]|$)~', (string) $path);
                $this->cartHydration = $isOfCart ? self::hydrations() : null;
            }
            return $result;
        }, 10, 3);
        add_action('wp_footer', [$this, 'countFragmentReaders'], PHP_INT_MAX, 0);
    }

    /**
     * @param mixed $value
     * @return mixed
     */
    private function onRead($value)
    {
        if ($this->isHydratingCart()) {
            return $value;
        }
        // WooCommerce reads the cart dozens of times for a page, and a short backtrace shows that.
        foreach (debug_backtrace(\DEBUG_BACKTRACE_IGNORE_ARGS, self::NEAR_FRAMES) as $frame) {
            $file = $frame['file'] ?? '';
            $role = $this->roles[$file] ??= self::roleOf($file);
            if ($role === 'refreshed') {
                return $value;
            } elseif ($role === 'other') {
                break;
            }
        }
        $reader = self::readerIn(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 16));
        if ($reader !== null) {
            $this->readers[$reader] = true;
        }
        return $value;
    }

    /** A classic theme prints its cart once in the page and once for the script. The two should read it as often. */
    public function countFragmentReaders(): void
    {
        if (!$this->readers || !self::hasFragmentsScript()) {
            return;
        }
        $onPage = $this->readers;
        $byPriority = $GLOBALS['wp_filter']['woocommerce_add_to_cart_fragments']->callbacks ?? [];
        $makers = array_column(array_merge(...$byPriority), 'function');
        if (did_action('woocommerce_before_mini_cart') && function_exists('woocommerce_mini_cart')) {
            $makers[] = 'woocommerce_mini_cart';
        }
        ob_start();
        foreach ($makers as $make) {
            $this->readers = [];
            $selectors = array_keys((array) $make([]));
            $this->fragments[] = ['selectors' => $selectors, 'readers' => count($this->readers)];
        }
        ob_end_clean();
        $this->readers = $onPage;
    }

    public function areAllRefreshed(string $html, bool $isBlockTemplate): bool
    {
        if (!function_exists('WC')) {
            return false;
        }
        $isObservable = array_filter(self::CART_FILTERS, 'did_filter');
        $refreshes = ($isObservable && ($isBlockTemplate || wp_is_block_theme())) || self::hasFragmentsScript();
        $suits = $refreshes && count($this->readers) <= $this->refreshedReaders($html)
            // Hydration that threw never ended, and hid the reads after it.
            && !$this->isHydratingCart() && !$this->hasSessionNonce($html)
            && !did_action('woocommerce_cart_is_empty') && !array_filter(self::CART_PAGE_FILTERS, 'did_filter');
        return (bool) apply_filters('herdgate_page_suits_buyers', $suits);
    }

    /** A fragment for a part that this page lacks refreshes nothing. */
    private function refreshedReaders(string $html): int
    {
        $isLacking = static fn ($name) => !preg_match("/=[\"'][^\"'<>]*(?<![\w-])$name(?![\w-])/", $html);
        $count = 0;
        foreach ($this->fragments as ['selectors' => $selectors, 'readers' => $readers]) {
            preg_match_all('/[.#]\K[\w-]+/', implode(' ', $selectors), $names);
            $count += array_filter($names[0], $isLacking) ? 0 : $readers;
        }
        return $count;
    }

    /** Whether a block is asking the Store API for the cart. Its script fetches that again, but not a product. */
    private function isHydratingCart(): bool
    {
        return $this->cartHydration !== null && self::hydrations() >= $this->cartHydration;
    }

    private static function hydrations(): int
    {
        $applied = $GLOBALS['wp_filters'];
        return ($applied['woocommerce_hydration_dispatch_request'] ?? 0)
            - ($applied['woocommerce_hydration_request_after_callbacks'] ?? 0);
    }

    private static function roleOf(string $file): string
    {
        if ($file === '' || preg_match(self::CART_INTERNALS, $file)) {
            return 'internal';
        }
        return preg_match(self::REFRESHED_READERS, $file) ? 'refreshed' : 'other';
    }

    /** The place that asked the cart, unless a script will ask again. */
    private static function readerIn(array $frames): ?string
    {
        $files = array_column($frames, 'file');
        $caller = array_key_first(preg_grep(self::CART_INTERNALS, $files, PREG_GREP_INVERT));
        if ($caller === null || preg_match(self::REFRESHED_READERS, $files[$caller])) {
            return null;
        }
        // A payment gateway, for one, is asked on behalf of the Store API, where older versions apply no filter.
        if (!did_filter('woocommerce_hydration_dispatch_request') && preg_grep('~/StoreApi/~', $files)) {
            return null;
        }
        // With its callers, since one helper may serve both a part that has a fragment and one that has none.
        return implode(' ', [...array_slice($files, $caller), ...array_slice(array_column($frames, 'line'), $caller)]);
    }

    /** A nonce may be made and never printed. */
    private function hasSessionNonce(string $html): bool
    {
        foreach (array_keys($this->sessionNonceActions) as $action) {
            if ($html === '' || Html::contains($html, wp_create_nonce($action))) {
                return true;
            }
        }
        return false;
    }

    private static function hasFragmentsScript(): bool
    {
        return wp_script_is('wc-cart-fragments', 'done');
    }
}

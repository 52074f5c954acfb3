<?php

declare(strict_types=1);

namespace Herdgate;

use function array_keys;
use function function_exists;
use function in_array;

/** Finds the posts whose fields a page read, and the products whose quantity it could show. */
final class FieldReads
{
    public const STOCK_FIELDS = ['_stock', 'total_sales'];

    /** @var array<int, true> */
    private array $posts = [];
    /** @var array<int, true> Loaded as WooCommerce's objects, whose getters are watched. */
    private array $objects = [];
    /** @var array<int, true> */
    private array $stockRead = [];
    /** @var array<string, \Closure> By hook. */
    private array $observers;
    private ?\WP_Query $unwatchedList = null;

    public function __construct()
    {
        $onGetter = function ($value, $product = null) {
            $this->stockRead[$product instanceof \WC_Product ? (int) $product->get_id() : 0] = true;
            return $value;
        };
        $this->observers = [
            'get_post_metadata' => function ($value, $id, $key) {
                $this->posts[$id] = true;
                if (in_array($key, self::STOCK_FIELDS, true)) {
                    $this->stockRead[$id] = true;
                }
                return $value;
            },
            'woocommerce_product_get_stock_quantity' => $onGetter,
            'woocommerce_product_get_total_sales' => $onGetter,
            'woocommerce_product_read' => fn ($id) => $this->objects[(int) $id] = true,
        ];
        $this->watch();
        add_action('loop_start', fn ($query = null) => $this->onLoopStart($query));
        add_action('loop_end', fn ($query = null) => $query === $this->unwatchedList ? $this->resume() : null);
    }

    /**
     * Tags the quantities that were read. An order purges only those pages, unless it sells out.
     *
     * @return array<int, true> The posts.
     */
    public function finish(Tags $tags): array
    {
        $this->resume();
        $tags->add('stock', ...array_filter(array_keys($this->stockRead)));
        return $this->posts;
    }

    /** Whether reading its quantity would have been seen. A variation has getters of its own. */
    public function isWatched(object $product): bool
    {
        return $product->post_type === 'product' && isset($this->objects[$product->ID]);
    }

    /**
     * WooCommerce's list block reads some 35 fields for each product. Since it has had the function below, it gives
     * its script the quantities of them all, and watching it would teach nothing.
     *
     * @param mixed $query
     */
    private function onLoopStart($query): void
    {
        $isInBlock = $query instanceof \WP_Query
            && (\WP_Block_Supports::$block_to_render['blockName'] ?? '') === 'woocommerce/product-template'
            && function_exists('wc_interactivity_api_load_product');
        if ($isInBlock && !$this->unwatchedList && $this->mayUnwatch(array_column($query->posts, 'ID'))) {
            $this->unwatchedList = $query;
            $this->unwatch();
        }
    }

    /**
     * Not if resume() would then tag what the page does not show, or could not see the fields.
     *
     * @param int[] $listed
     */
    private function mayUnwatch(array $listed): bool
    {
        $cached = LoadedObjects::fields();
        $others = array_keys(array_diff_key($this->objects, $this->stockRead));
        // A grouped product loads its members.
        foreach (array_column(array_intersect_key($cached, array_flip($listed)), '_children') as [$members]) {
            array_push($others, ...wp_parse_id_list(maybe_unserialize($members)));
        }
        return isset($cached[$listed[0] ?? 0]) && !array_diff($others, $listed)
            // A classic menu loads the fields of the pages that it only links to.
            && !did_filter('wp_get_nav_menu_items');
    }

    /** Any field that is in memory may have been read meanwhile. */
    private function resume(): void
    {
        if (!$this->unwatchedList) {
            return;
        }
        // A write takes a product's fields out of memory again.
        $this->stockRead += array_fill_keys(array_column($this->unwatchedList->posts, 'ID'), true);
        $this->unwatchedList = null;
        foreach (LoadedObjects::fields() as $id => $fields) {
            if ($id > 0) {
                $this->posts[$id] = true;
            }
            if (isset($fields['_stock']) || isset($fields['total_sales'])) {
                $this->stockRead[$id] = true;
            }
        }
        $this->watch();
    }

    private function watch(): void
    {
        foreach ($this->observers as $hook => $observer) {
            // Taking all the arguments spares core a copy of them.
            add_filter($hook, $observer, PHP_INT_MAX, 5);
        }
    }

    private function unwatch(): void
    {
        foreach ($this->observers as $hook => $observer) {
            remove_filter($hook, $observer, PHP_INT_MAX);
        }
    }
}

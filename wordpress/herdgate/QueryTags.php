<?php

declare(strict_types=1);

namespace Herdgate;

use function array_keys;
use function in_array;
use function is_array;

/** The tags of the changes that could put another post in a query's result. */
final class QueryTags
{
    private const DATE_ORDERS = ['', 'date', 'post_date', 'id', 'none', 'post__in', 'rand'];
    private const NAME_ORDERS = ['title', 'post_title', 'name', 'post_name', 'menu_order', 'parent'];

    public static function ofSlug(string $taxonomy, string $slug): string
    {
        return Tags::digest("$taxonomy " . strtolower(rawurldecode($slug)));
    }

    public static function add(Tags $tags, \WP_Query $query): void
    {
        $vars = $query->query_vars;
        $named = $vars['post_type'] ?? '';
        $types = (array) ($named ?: ($query->is_tax ? 'any' : ($query->is_page ? 'page' : 'post')));
        $types = in_array('any', $types, true) ? ['all'] : array_filter($types, 'is_string');
        $tags->add('type', ...array_values($types));
        if (!empty($vars['post__in']) || !empty($vars['p'])) {
            $tags->add('post', ...array_map('intval', array_values((array) ($vars['post__in'] ?: $vars['p']))));
            return;
        }

        $terms = self::requiredTerms($query);
        $tags->add($terms ? 'in' : 'list', ...array_values($terms ?: $types));
        $order = $vars['orderby'] ?? '';
        $orders = preg_split('/[\s,]+/', strtolower(is_array($order) ? implode(' ', array_keys($order)) : "$order"));
        $otherOrders = array_diff($orders, self::DATE_ORDERS);
        // WooCommerce filters by price, stock and attributes in SQL, from the URL's parameters.
        $isFiltered = !empty($vars['s']) || !empty($query->meta_query->queries) || isset($vars['comment_count'])
            || (!empty($vars['wc_query']) && array_diff_key($_GET, array_flip(['v', 'paged', 'post_type'])))
            || !empty($vars['isProductCollection'])
            // Its posts are not kept where they can be seen.
            || (($vars['cache_results'] ?? true) === false && ($vars['fields'] ?? '') !== 'ids');
        if ($isFiltered || array_diff($otherOrders, self::NAME_ORDERS)) {
            $tags->add('any', ...array_values($types));
        } elseif ($otherOrders || !empty($vars['name']) || !empty($vars['pagename']) || !empty($vars['title'])) {
            $tags->add('sorted', ...array_values($types));
        }
    }

    /** @return array<int|string> Terms, one of which every post in the result must have. */
    private static function requiredTerms(\WP_Query $query): array
    {
        if (!$query->tax_query instanceof \WP_Tax_Query || $query->tax_query->relation === 'OR') {
            return [];
        }
        foreach ($query->tax_query->queries as $clause) {
            if (!is_array($clause) || empty($clause['terms']) || strtoupper($clause['operator']) !== 'IN') {
                continue;
            }
            if ($clause['field'] === 'term_id') {
                return wp_parse_id_list($clause['terms']);
            }
            if ($clause['field'] === 'slug') {
                $tagOf = static fn ($slug): string => self::ofSlug((string) $clause['taxonomy'], sanitize_title($slug));
                return array_map($tagOf, (array) $clause['terms']);
            }
        }
        return [];
    }
}

<?php

declare(strict_types=1);

namespace Herdgate;

use function array_column;
use function array_fill_keys;
use function count;
use function end;
use function in_array;
use function min;

/** Records what core's hooks say that a page reads. Each filter here returns its value unchanged. */
final class ContentReads
{
    /** Queries are turned into tags together, which is faster than one by one. */
    private const MAX_WAITING_QUERIES = 100;

    public Tags $tags;
    /** @var array<int|string, true> Options that building the page updates, such as a counter. */
    public array $written = [];
    /** @var array<int, true> Posts that were surely shown. */
    public array $shown = [];
    /** @var array<int, true> Posts that a menu loaded. */
    public array $linked = [];
    public bool $hasMadeRequest = false;
    /** When a remembered value that it shows expires. */
    public float $expiresAt = INF;
    public float $nonceLife = INF;
    /** @var \WP_Query[] Copies, as they were when they ran. */
    private array $queries = [];

    public function __construct()
    {
        $this->tags = new Tags();
        $onAdjacent = function ($where) {
            $this->tags->add('list', get_post_type() ?: 'post');
            return $where;
        };
        $observers = [
            'posts_pre_query' => function ($posts, \WP_Query $query) {
                $this->onPostQuery($query);
                return $posts;
            },
            'parse_term_query' => [$this, 'onTermQuery'],
            'parse_comment_query' => [$this, 'onCommentQuery'],
            'the_post' => fn ($post) => $this->shown[$post->ID ?? 0] = true,
            'get_the_excerpt' => function ($text, $post = null) {
                $this->shown[$post->ID ?? 0] = true;
                return $text;
            },
            'post_content' => function ($text, $id = 0) {
                $this->shown[(int) $id] = true;
                return $text;
            },
            'get_pages' => function ($pages, $arguments = []) {
                $this->linked += array_fill_keys(array_column((array) $pages, 'ID'), true);
                foreach (['list', 'sorted', 'type'] as $kind) {
                    $this->tags->add($kind, $arguments['post_type'] ?? 'page');
                }
                return $pages;
            },
            'wp_get_nav_menu_items' => function ($items) {
                $toPosts = wp_list_filter((array) $items, ['type' => 'post_type']);
                $this->linked += array_fill_keys(array_column($toPosts, 'object_id'), true);
                return $items;
            },
            'get_previous_post_where' => $onAdjacent,
            'get_next_post_where' => $onAdjacent,
            'wp_count_posts' => function ($counts, $type = 'post') {
                $this->tags->add('list', $type);
                return $counts;
            },
            'nonce_life' => function ($seconds) {
                $this->nonceLife = min($this->nonceLife, (float) $seconds);
                return $seconds;
            },
            'pre_http_request' => function ($answer, $arguments = []) {
                $this->hasMadeRequest = $this->hasMadeRequest || ($arguments['blocking'] ?? true);
                return $answer;
            },
            'updated_option' => fn ($name) => $this->written[$name] = true,
            'herdgate_remembered' => fn (float $until) => $this->expiresAt = min($this->expiresAt, $until),
        ];
        foreach ($observers as $hook => $observer) {
            add_filter($hook, $observer, PHP_INT_MAX, 2);
        }
    }

    /** A copy that later reads do not change. */
    public function soFar(): self
    {
        $this->addQueries();
        $copy = clone $this;
        $copy->tags = clone $this->tags;
        return $copy;
    }

    public function onTermQuery(\WP_Term_Query $query): void
    {
        $vars = $query->query_vars;
        $isNamed = !empty($vars['object_ids']) || !empty($vars['include']) || !empty($vars['slug'])
            || !empty($vars['term_taxonomy_id']);
        if (!$isNamed) {
            $this->tags->add('terms', ...array_values((array) ($vars['taxonomy'] ?: 'all')));
        } elseif (!empty($vars['slug']) && did_action('wp')) {
            // The term may not be there yet.
            foreach ((array) $vars['slug'] as $slug) {
                $this->tags->add('slug', QueryTags::ofSlug((string) current((array) $vars['taxonomy']), "$slug"));
            }
        }
        if (!empty($vars['include']) && !empty($vars['hide_empty'])) {
            foreach ((array) ($vars['taxonomy'] ?: '') as $taxonomy) {
                TermCounts::add($this->tags, "$taxonomy", ...array_values(wp_parse_id_list($vars['include'])));
            }
        }
    }

    public function onCommentQuery(\WP_Comment_Query $query): void
    {
        $postId = (int) ($query->query_vars['post_id'] ?? 0);
        if ($postId) {
            $this->shown[$postId] = true;
        } elseif (empty($query->query_vars['parent__in'])) {
            $this->tags->add('list', 'comment');
        }
    }

    private function onPostQuery(\WP_Query $query): void
    {
        // A block theme makes a dozen queries for its templates, a change to which purges every page.
        $isSiteWide = in_array($query->query_vars['post_type'] ?? '', ContentHooks::SITE_WIDE_TYPES, true);
        if ($isSiteWide || ($query->is_singular && $query->is_main_query())) {
            return;
        }
        // A navigation block makes the same one six times.
        $last = end($this->queries);
        if (!$last || $last->request !== $query->request || $last->query_vars !== $query->query_vars) {
            $this->queries[] = clone $query;
        }
        if (count($this->queries) >= self::MAX_WAITING_QUERIES) {
            $this->addQueries();
        }
    }

    private function addQueries(): void
    {
        foreach ($this->queries as $query) {
            QueryTags::add($this->tags, $query);
        }
        $this->queries = [];
    }
}

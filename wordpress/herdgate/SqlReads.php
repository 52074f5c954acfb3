<?php

declare(strict_types=1);

namespace Herdgate;

/** Finds the queries that read something whose changes are not purged. */
final class SqlReads
{
    /** The tables, less their prefix, whose changes are purged. */
    private const TAGGED_TABLES = '(?:post|term|comment|user)(?:s|meta)|term_taxonomy|term_relationships|options|links'
        . '|(?:wc|woocommerce)_(?!order)\w+|actionscheduler_\w+';
    /** Code whose own SQL is known by its hooks. */
    private const KNOWN_CALLERS = '~/(?:wp-includes|wp-admin|woocommerce|herdgate)/~';

    private Tags $tags;
    private Queries $queries;
    /** How many of the waiting queries came before the request was routed. */
    private int $unrouted = PHP_INT_MAX;
    private bool $hasUntagged = false;

    public function __construct(Tags $tags, Queries $queries)
    {
        $this->tags = $tags;
        $this->queries = $queries;
        $queries->recordFor(\Closure::fromCallable([$this, 'examine']));
        add_action('wp', fn () => $this->unrouted = min($this->unrouted, $queries->waiting()), PHP_INT_MIN, 0);
    }

    /** Says whether the page read something untagged. It also adds the tags that only SQL shows. */
    public function finish(): bool
    {
        $this->queries->recordFor(null);
        return $this->hasUntagged;
    }

    /**
     * @param string[] $queries
     * @param string[] $callers
     */
    private function examine(array $queries, array $callers): void
    {
        $routed = array_slice($queries, $this->unrouted);
        $this->unrouted = $this->unrouted === PHP_INT_MAX ? PHP_INT_MAX : 0;
        // get_page_by_path() fires no hook, and may find nothing yet.
        foreach (preg_grep('/post_name IN /', $routed) as $sql) {
            if (preg_match('/post_name IN .*post_type IN \(\'([\w-]+)/s', $sql, $match)) {
                $this->tags->add('list', $match[1]);
                $this->tags->add('sorted', $match[1]);
            }
        }
        $prefix = preg_quote($GLOBALS['wpdb']->prefix, '/');
        $otherTable = '/(?:FROM|JOIN|from|join)\s+`?' . $prefix . '(?!(?:' . self::TAGGED_TABLES . ')\b)(\w+)/';
        preg_match_all($otherTable, implode(';', $queries), $matches);
        $isUntagged = static fn (string $table): bool => !apply_filters('herdgate_table_is_tagged', false, $table);
        $otherCallers = preg_grep(self::KNOWN_CALLERS, array_unique($callers), PREG_GREP_INVERT);
        $byOthers = $otherCallers ? array_intersect_key($queries, array_intersect($callers, $otherCallers)) : [];
        if (
            array_filter(array_unique($matches[1]), $isUntagged)
            || preg_grep('/^\s*SELECT\b.*\bFROM\b/is', preg_grep($otherTable, $byOthers, PREG_GREP_INVERT))
        ) {
            $this->hasUntagged = true;
        }
    }
}

<?php

declare(strict_types=1);

namespace Herdgate;

use function count;
use function debug_backtrace;
use function get_class;
use function preg_match;
use function strlen;
use function strncmp;

/** Sees each database query. It is one filter for both its users, since a page makes up to hundreds of queries. */
final class Queries
{
    /** Another plugin's filter may have put a comment in front. */
    private const TRANSACTION = '~^(?:\s|/\*.*?\*/)*+'
        . '(?:(START\s+TRANSACTION|BEGIN)|COMMIT|ROLLBACK(?!\s+(?:WORK\s+)?TO))\b~is';
    /** Queries are examined together, which costs a fraction of examining each as it comes. */
    private const MAX_WAITING_BYTES = 256 * 1024;

    public bool $isInTransaction = false;
    private ?\Closure $examine = null;
    /** @var string[] */
    private array $texts = [];
    /** @var string[] The file that made each query. */
    private array $callers = [];
    private int $bytes = 0;

    public function __construct()
    {
        add_filter('query', \Closure::fromCallable([$this, 'onQuery']), PHP_INT_MAX);
    }

    /** Hands over the queries that are waiting. Those that follow go to $examine, with their callers, in batches. */
    public function recordFor(?\Closure $examine): void
    {
        [$texts, $callers] = [$this->texts, $this->callers];
        [$this->texts, $this->callers, $this->bytes] = [[], [], 0];
        if ($texts) {
            ($this->examine)($texts, $callers);
        }
        $this->examine = $examine;
    }

    public function waiting(): int
    {
        return count($this->texts);
    }

    /**
     * @param mixed $sql
     * @return mixed
     */
    private function onQuery($sql)
    {
        $text = (string) $sql;
        if (strncmp($text, 'SELECT', 6) !== 0 && preg_match(self::TRANSACTION, $text, $match)) {
            $this->isInTransaction = isset($match[1]);
        }
        if ($this->examine) {
            // This method, WP_Hook, apply_filters(), query() and one such as get_row(). A subclass of wpdb adds more.
            $frame = debug_backtrace(\DEBUG_BACKTRACE_IGNORE_ARGS, 5)[4] ?? [];
            $isCaller = ($frame['class'] ?? '') === 'wpdb' && get_class($GLOBALS['wpdb']) === 'wpdb';
            $this->callers[] = $isCaller ? $frame['file'] ?? '' : self::caller();
            $this->texts[] = $text;
            $this->bytes += strlen($text);
            if ($this->bytes > self::MAX_WAITING_BYTES) {
                $this->recordFor($this->examine);
            }
        }
        return $sql;
    }

    private static function caller(): string
    {
        $caller = '';
        foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 12) as $frame) {
            if (is_a($frame['class'] ?? '', 'wpdb', true)) {
                $caller = $frame['file'] ?? '';
            } elseif ($caller !== '') {
                break;
            }
        }
        return $caller;
    }
}
